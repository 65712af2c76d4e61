package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"
	orascontent "oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	registry "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/poolsync/poolsync/gitsource/remote"
)

// Helm's own packages for this bring a WebAssembly runtime, and would send requests past our checks.

const (
	maxIndex    = 64 << 20
	maxChart    = 32 << 20
	maxManifest = 4 << 20
	maxTags     = 100_000
)

// chartLayers are the media types of a chart in a registry, now and before Helm 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

func areOtherVersions(a, b string) bool {
	return isExact(a) && isExact(b) && strings.TrimPrefix(a, "v") != strings.TrimPrefix(b, "v")
}

// choose gives the index of the version itself, or else of the newest in its range.
func choose(name, wanted string, versions []string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 && wanted != "" {
		return i, nil
	}
	if wanted == "" {
		wanted = "*"
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return 0, remote.Permanentf("%q is neither a version nor a range", wanted)
	}
	var newest *semver.Version
	index := 0
	for i, text := range versions {
		version, err := semver.NewVersion(text)
		if err != nil || !constraint.Check(version) {
			continue
		}
		if newest == nil || version.GreaterThan(newest) {
			newest, index = version, i
		}
	}
	if newest == nil {
		return 0, remote.Permanentf("the repository has no version %s of %s", wanted, name)
	}
	return index, nil
}

func (t *trip) chartOfIndex(ctx context.Context, wanted reference) ([]byte, error) {
	base, err := url.Parse(wanted.URL)
	if err != nil {
		return nil, remote.Permanentf("the address is malformed")
	}
	indexURL := base.JoinPath("index.yaml")
	data, err := t.get(ctx, indexURL.String(), maxIndex)
	if err != nil {
		return nil, err
	}
	var index struct{ Entries map[string]yaml.Node }
	var entries []struct {
		Version, Digest string
		URLs            []string
	}
	err = yaml.Unmarshal(data, &index)
	if listed, found := index.Entries[wanted.Name]; found {
		err = listed.Decode(&entries)
	}
	if err != nil || index.Entries == nil {
		return nil, remote.Permanentf("%s serves no index of charts at %s", base.Host, remote.Quote(indexURL.Path))
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	version, digest, _ := strings.Cut(wanted.Version, "@")
	i, err := choose(wanted.Name, version, versions)
	if err != nil {
		return nil, err
	}
	if len(entries[i].URLs) == 0 {
		return nil, remote.Permanentf("the index gives no address for it")
	}
	location, err := indexURL.Parse(entries[i].URLs[0])
	if err != nil {
		return nil, remote.Permanentf("the index gives a malformed address for it")
	}
	if location.Scheme == "oci" {
		name, _, _ := strings.Cut(location.Path, ":")
		return t.pull(ctx, location.Host+name, wanted.Name, entries[i].Version, digest)
	}
	archive, err := t.get(ctx, location.String(), maxChart)
	if err != nil {
		return nil, err
	}
	return archive, errors.Join(verify(archive, digest, "the chart"), verify(archive, entries[i].Digest, "since the index was made, the chart"))
}

func (t *trip) chartOfRegistry(ctx context.Context, wanted reference) ([]byte, error) {
	version, digest, _ := strings.Cut(wanted.Version, "@")
	return t.pull(ctx, strings.TrimSuffix(strings.TrimPrefix(wanted.URL, "oci://"), "/")+"/"+wanted.Name, wanted.Name, version, digest)
}

// pull gets a chart by the digest of its manifest, if one is given, and else by its version.
func (t *trip) pull(ctx context.Context, address, name, version, digest string) ([]byte, error) {
	repository, err := registry.NewRepository(address)
	if err != nil {
		return nil, remote.Permanentf("the address is not that of a repository in a registry")
	}
	host := repository.Reference.Host()
	repository.Client = &auth.Client{Client: t.httpClient(false), Cache: auth.NewCache(), Credential: func(context.Context, string) (auth.Credential, error) {
		// The transport puts in the password of whichever host is asked for a token.
		if t.options.AuthFile == "" {
			return auth.EmptyCredential, nil
		}
		return auth.Credential{Username: "-", Password: "-"}, nil
	}}
	archive, err := pullFrom(ctx, repository, name, version, digest)
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(host) {
		repository.PlainHTTP = true
		archive, err = pullFrom(ctx, repository, name, version, digest)
	}
	response, isRefusal := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case err == nil:
		return archive, nil
	case isRefusal:
		return nil, refusal(response.URL, response.StatusCode)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return nil, refusal(&url.URL{Host: host, Path: repository.Reference.Repository}, http.StatusUnauthorized)
	case errors.Is(err, errdef.ErrNotFound) && digest != "":
		return nil, remote.Permanentf("%s has no chart %s with that digest: give the manifest's, which helm push and helm pull print", host, name)
	case errors.Is(err, errdef.ErrNotFound):
		return nil, remote.Permanentf("%s has no version %s of %s", host, version, name)
	}
	return nil, remote.Explain(ctx, host, err)
}

func pullFrom(ctx context.Context, repository *registry.Repository, name, version, digest string) ([]byte, error) {
	tag, err := digest, error(nil)
	if digest == "" {
		tag, err = tagOf(ctx, repository, name, version)
	}
	if err != nil {
		return nil, err
	}
	described, body, err := repository.FetchReference(ctx, tag)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if described.Size > maxManifest {
		return nil, remote.Permanentf("its manifest is larger than the limit of 4 MiB")
	}
	data, err := orascontent.ReadAll(body, described)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	_ = json.Unmarshal(data, &manifest) // anything else has no such layer
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(chartLayers, layer.MediaType) })
	if i < 0 || manifest.Layers[i].Size > maxChart {
		return nil, remote.Permanentf("what the registry has under that name is no chart, or is larger than the limit of 32 MiB")
	}
	if published := manifest.Annotations[ocispec.AnnotationVersion]; digest != "" && areOtherVersions(version, published) {
		return nil, remote.Permanentf("the digest is that of version %s: give the digest of %s", remote.Quote(published), version)
	}
	return orascontent.FetchAll(ctx, repository, manifest.Layers[i])
}

// tagOf allows for the _ that stands in a tag for the + of a version.
func tagOf(ctx context.Context, repository *registry.Repository, name, version string) (string, error) {
	if !isExact(version) {
		var versions []string
		err := repository.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
			}
			if len(versions) > maxTags {
				return remote.Permanentf("it has more than 100,000 tags")
			}
			return nil
		})
		if err != nil {
			return "", err
		}
		i, err := choose(name, version, versions)
		if err != nil {
			return "", err
		}
		version = versions[i]
	}
	return strings.ReplaceAll(version, "+", "_"), nil
}
