package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/merge/mcyaml"
)

const warnBytes = generate.MaxConfigBytes * 8 / 10

// checkPool finds what is wrong with a pool's render although each input is valid.
func checkPool(pool *selectingPool, rendered *PoolRender) decl.Findings {
	return slices.Concat(checkKernel(rendered), checkOSImage(pool, rendered), checkSize(rendered))
}

func lastInput(inputs []*merge.Input, fits func(*merge.Input) bool) *merge.Input {
	for _, input := range slices.Backward(inputs) {
		if fits(input) {
			return input
		}
	}
	return nil
}

func checkKernel(pool *PoolRender) decl.Findings {
	kernel := pool.Rendered.Spec.KernelType
	if kernel == merge.DefaultKernel {
		return nil
	}
	var findings decl.Findings
	setter := lastInput(pool.Inputs, func(input *merge.Input) bool { return input.Config.Spec.KernelType == kernel })
	for _, input := range pool.Inputs {
		if at := slices.Index(input.Config.Spec.Extensions, "kernel-devel"); at >= 0 {
			findings = append(findings, merge.Subject(input).Finding(decl.Error, decl.CodeKernelDevel,
				fmt.Sprintf("spec.extensions: kernel-devel cannot be combined with the kernelType %s, which MachineConfig/%s sets", kernel, setter.Config.Name),
				"remove the extension, or use the default kernel", "spec", "extensions", strconv.Itoa(at)))
		}
	}
	return findings
}

func checkOSImage(pool *selectingPool, rendered *PoolRender) decl.Findings {
	if pool.Value.Spec.OSImageStream.Name == "" || rendered.Rendered.Annotations[mco.OSImageOverriddenAnnotation] == "" {
		return nil
	}
	setter := lastInput(rendered.Inputs, func(input *merge.Input) bool {
		return merge.CountsForImages(input) && input.Config.Spec.OSImageURL != ""
	})
	return decl.Findings{merge.Subject(setter).Finding(decl.Error, decl.CodeOSImageStream,
		"spec.osImageURL overrides the OS image of pool "+pool.Name+", which sets spec.osImageStream", "remove one of the two", "spec", "osImageURL")}
}

func checkSize(pool *PoolRender) decl.Findings {
	stored, err := json.Marshal(pool.Rendered)
	size := len(stored)
	if err != nil || size <= warnBytes {
		return nil
	}
	largest := slices.MaxFunc(pool.Inputs, func(a, b *merge.Input) int {
		return cmp.Compare(len(a.Config.Spec.Config.Raw), len(b.Config.Spec.Config.Raw))
	})
	message := fmt.Sprintf("the rendered MachineConfig of pool %s takes %d bytes of the %d that a cluster stores; this spec.config is its largest part, with %d",
		pool.Object.Name, size, generate.MaxConfigBytes, len(largest.Config.Spec.Config.Raw))
	const fix = "compress large files with gzip, or ship them in an image"
	if size > generate.MaxConfigBytes {
		return decl.Findings{merge.Subject(largest).Finding(decl.Error, decl.CodeRenderTooLarge, message, fix, "spec", "config")}
	}
	return decl.Findings{merge.Subject(largest).Finding(decl.Warning, decl.CodeRenderNearLimit, message, fix, "spec", "config")}
}

// unhashable blames the inputs whose text the operator's YAML library refuses.
func unhashable(pool *selectingPool, inputs []*merge.Input) decl.Findings {
	var subjects []*decl.Object
	for _, input := range inputs {
		if _, err := mcyaml.Marshal(input.Config.Spec); err != nil {
			subjects = append(subjects, merge.Subject(input))
		}
	}
	if subjects == nil {
		subjects = append(subjects, pool.Object)
	}
	var findings decl.Findings
	for _, subject := range subjects {
		findings = append(findings, subject.Finding(decl.Error, decl.CodeUnhashableText,
			"spec holds a control character that the operator cannot write as YAML, so it cannot name the render",
			"remove the character, or put the text into a file as base64", "spec"))
	}
	return findings
}
