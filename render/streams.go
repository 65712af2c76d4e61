package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// stream is the operating system that a pool gets unless a MachineConfig overrides it.
type stream struct {
	// name is empty where streams are off, or the default one is not known.
	name   string
	images merge.OSImages
	// chosenBy is the pool or OSImageStream that names it, if one does.
	chosenBy *decl.Object
}

// streams finds each pool's stream.
type streams struct {
	run *generate.Run
	// catalogue is nil if the cluster's is not known.
	catalogue *generate.Typed[mcfgv1.OSImageStream]
	worker    *selectingPool
}

// readStreams gives false if the cluster should list its streams, and does not.
func readStreams(run *generate.Run, pools []*selectingPool) (*streams, bool) {
	s := &streams{run: run}
	if at := slices.IndexFunc(pools, func(pool *selectingPool) bool { return pool.Name == mco.WorkerPool }); at >= 0 {
		s.worker = pools[at]
	}
	if !run.Acts(mco.OSStreams) {
		return s, true
	}
	catalogue, ok := generate.DecodeSingleton[mcfgv1.OSImageStream](run, decl.KindOSImageStream)
	s.catalogue = catalogue
	// Default facts, an older record and the facts of an older release cannot have the list.
	mayLack := run.Facts.Assumed != nil || run.Facts.Source == decl.FromDefaults || run.Facts.Source == decl.FromBranch
	if ok && !mayLack && !s.isListed() {
		ok = run.Report(catalogue.Finding(decl.Error, decl.CodeMissingClusterObject,
			"the feature gate "+mco.OSStreams+" is on, and there is no OSImageStream named cluster with status.availableStreams",
			"add the cluster's own, from: oc get OSImageStream cluster -o yaml", "status"))
	}
	return s, ok
}

func (s *streams) isListed() bool { return len(s.catalogue.Value.Status.AvailableStreams) > 0 }

// of gives false, and reports why, if the pool's stream does not exist.
func (s *streams) of(pool *selectingPool) (stream, bool) {
	cluster := &s.run.Controller.Value.Spec
	chosen := stream{images: merge.OSImages{OS: cluster.BaseOSContainerImage, Extensions: cluster.BaseOSExtensionsContainerImage}}
	if s.catalogue == nil {
		if pool.Value.Spec.OSImageStream.Name != "" && s.run.Gates != nil {
			s.run.Report(s.run.GateIsOff(mco.OSStreams, pool.Object, "spec", "osImageStream"))
		}
		return chosen, true
	}
	var field []string
	chosen.name, chosen.chosenBy, field = s.choice(pool)
	if !s.isListed() {
		if chosen.name != "" {
			chosen.images = unknownImages(chosen.name)
		}
		return chosen, true
	}
	var names []string
	for _, available := range s.catalogue.Value.Status.AvailableStreams {
		if available.Name == chosen.name {
			chosen.images = merge.OSImages{OS: string(available.OSImage), Extensions: string(available.OSExtensionsImage)}
			// Without facts it is a guess which stream the cluster was installed with, so to name any counts as a move.
			if s.run.Facts.Source == decl.FromDefaults && chosen.chosenBy.Origin.File != "" {
				chosen.images = unknownImages(chosen.name)
			}
			return chosen, true
		}
		names = append(names, available.Name)
	}
	s.run.Report(chosen.chosenBy.Finding(decl.Error, decl.CodeUnknownStream,
		fmt.Sprintf("%s is %.60q, which is not among the cluster's OS streams", strings.Join(field, "."), chosen.name),
		decl.SuggestFix(chosen.name, names, "use one of "+strings.Join(names, ", ")), field...))
	return chosen, false
}

// choice gives the name of a pool's stream, and the field that sets it.
func (s *streams) choice(pool *selectingPool) (name string, by *decl.Object, field []string) {
	followsWorker := pool.Value.Spec.OSImageStream.Name == "" && !mco.IsBuiltIn(pool.Name) && s.run.Release.Streams.FollowWorker
	if followsWorker && s.worker != nil {
		pool = s.worker
	}
	if name := pool.Value.Spec.OSImageStream.Name; name != "" {
		return name, pool.Object, []string{"spec", "osImageStream", "name"}
	}
	wanted, status := s.catalogue.Value.Spec.DefaultStream, s.catalogue.Value.Status
	exists := slices.ContainsFunc(status.AvailableStreams, func(available mcfgv1.OSImageStreamSet) bool { return available.Name == wanted })
	if exists || !s.isListed() {
		return wanted, s.catalogue.Object, []string{"spec", "defaultStream"}
	}
	if wanted != "" {
		s.run.Report(s.catalogue.Finding(decl.Warning, decl.CodeUnknownStream,
			fmt.Sprintf("spec.defaultStream is %.60q, which is not among the cluster's OS streams, so the default stays %s", wanted, status.DefaultStream),
			"use a name of status.availableStreams", "spec", "defaultStream"))
	}
	return status.DefaultStream, s.catalogue.Object, []string{"status", "defaultStream"}
}

// unknownImages stand for those of a stream that no list describes. They differ from
// any other's, since a cluster's default stream depends on how it was installed.
func unknownImages(name string) merge.OSImages {
	image := fmt.Sprintf("os-stream.invalid/%s@sha256:%x", name, sha256.Sum256([]byte(name)))
	return merge.OSImages{OS: image, Extensions: image}
}

// checkStream finds what a pool's render may not hold beside its stream.
func checkStream(release *mco.Release, pool *selectingPool, chosen stream, rendered *PoolRender) decl.Findings {
	isOverridden := rendered.Rendered.Spec.OSImageURL != chosen.images.OS
	if isOverridden && pool.Value.Spec.OSImageStream.Name != "" && release.Streams.ExcludeOSImage {
		setter := lastInput(rendered.Inputs, func(input *merge.Input) bool {
			return input.Config.Spec.OSImageURL == rendered.Rendered.Spec.OSImageURL
		})
		return decl.Findings{merge.Subject(setter).Finding(decl.Error, decl.CodeOSImageStream,
			"spec.osImageURL overrides the OS image of pool "+pool.Name+", which sets spec.osImageStream", "remove one of the two", "spec", "osImageURL")}
	}
	mayLackRunc := isOverridden && len(release.Streams.WithoutRunc) > 0
	if !mayLackRunc && !slices.Contains(release.Streams.WithoutRunc, chosen.name) {
		return nil
	}
	runtime, path, isValid := DefaultRuntime(rendered)
	if isValid && runtime != "runc" {
		return nil
	}
	subject, field := SetterOf(rendered, path)
	const useCrun = "use crun, and roll that out before the operating system changes"
	switch {
	case !isValid:
		return decl.Findings{subject.Finding(decl.Error, decl.CodeStreamRuntime,
			path+" is not valid TOML, and the operator must read it to render pool "+pool.Name, "correct the file", field...)}
	case isOverridden:
		return decl.Findings{subject.Finding(decl.Warning, decl.CodeStreamRuntime,
			"runc is the default runtime of pool "+pool.Name+", which the operator refuses if the pool's own OS image is RHEL 10; only the registry can tell", useCrun, field...)}
	}
	return decl.Findings{subject.Finding(decl.Error, decl.CodeStreamRuntime,
		"runc is the default runtime of pool "+pool.Name+", whose OS stream "+chosen.name+" has no runc", useCrun, field...)}
}

// DefaultRuntime gives the container runtime of a pool and the file that sets it, or else the first file that cannot be read.
func DefaultRuntime(pool *PoolRender) (runtime, path string, isValid bool) {
	dropIns := slices.DeleteFunc(slices.Clone(pool.Ignition.Storage.Files), func(file igntypes.File) bool {
		return !strings.HasPrefix(file.Path, generate.RuntimeDropIns)
	})
	slices.SortFunc(dropIns, func(a, b igntypes.File) int { return cmp.Compare(a.Path, b.Path) })
	for _, file := range dropIns {
		var conf struct {
			CRIO struct {
				Runtime struct {
					Default string `toml:"default_runtime"`
				}
			}
		}
		text, err := ignition.Contents(file.Contents)
		if err == nil {
			err = toml.Unmarshal(text, &conf)
		}
		if err != nil {
			return "", file.Path, false
		}
		if conf.CRIO.Runtime.Default != "" {
			runtime, path = conf.CRIO.Runtime.Default, file.Path
		}
	}
	return runtime, path, true
}
