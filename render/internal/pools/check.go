package pools

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/poolsync/poolsync/render/internal/configs"
	"github.com/poolsync/poolsync/render/internal/mcyaml"
	"github.com/poolsync/poolsync/render/internal/merge"
	"github.com/poolsync/poolsync/render/internal/model"
)

const warnBytes = configs.MaxBytes * 8 / 10

// Check finds what is wrong with a pool's render although each input is valid.
func Check(pool *Pool, rendered *model.Pool) model.Findings {
	return slices.Concat(checkKernel(rendered), checkOSImage(pool, rendered), checkSize(rendered))
}

func lastInput(inputs []*model.Input, fits func(*model.Input) bool) *model.Input {
	for _, input := range slices.Backward(inputs) {
		if fits(input) {
			return input
		}
	}
	return nil
}

func checkKernel(pool *model.Pool) model.Findings {
	kernel := pool.Rendered.Spec.KernelType
	if kernel == merge.DefaultKernel {
		return nil
	}
	var findings model.Findings
	setter := lastInput(pool.Inputs, func(input *model.Input) bool { return input.Config.Spec.KernelType == kernel })
	for _, input := range pool.Inputs {
		if at := slices.Index(input.Config.Spec.Extensions, "kernel-devel"); at >= 0 {
			findings = append(findings, merge.Subject(input).Finding(model.Error, "kernel-devel",
				fmt.Sprintf("spec.extensions: kernel-devel cannot be combined with the kernelType %s, which MachineConfig/%s sets", kernel, setter.Config.Name),
				"remove the extension, or use the default kernel", "spec", "extensions", strconv.Itoa(at)))
		}
	}
	return findings
}

func checkOSImage(pool *Pool, rendered *model.Pool) model.Findings {
	if pool.Value.Spec.OSImageStream.Name == "" || rendered.Rendered.Annotations[model.OSImageOverriddenAnnotation] == "" {
		return nil
	}
	setter := lastInput(rendered.Inputs, func(input *model.Input) bool {
		return merge.CountsForImages(input) && input.Config.Spec.OSImageURL != ""
	})
	return model.Findings{merge.Subject(setter).Finding(model.Error, "os-image-stream",
		"spec.osImageURL overrides the OS image of pool "+pool.Name+", which sets spec.osImageStream", "remove one of the two", "spec", "osImageURL")}
}

func checkSize(pool *model.Pool) model.Findings {
	size, err := mcyaml.JSONSize(pool.Rendered)
	if err != nil || size <= warnBytes {
		return nil
	}
	largest := slices.MaxFunc(pool.Inputs, func(a, b *model.Input) int {
		return cmp.Compare(len(a.Config.Spec.Config.Raw), len(b.Config.Spec.Config.Raw))
	})
	message := fmt.Sprintf("the rendered MachineConfig of pool %s takes %d bytes of the %d that a cluster stores; this spec.config is its largest part, with %d",
		pool.Object.Name, size, configs.MaxBytes, len(largest.Config.Spec.Config.Raw))
	const fix = "compress large files with gzip, or ship them in an image"
	if size > configs.MaxBytes {
		return model.Findings{merge.Subject(largest).Finding(model.Error, "render-too-large", message, fix, "spec", "config")}
	}
	return model.Findings{merge.Subject(largest).Finding(model.Warning, "render-near-limit", message, fix, "spec", "config")}
}

// unhashable blames the inputs whose text the operator's YAML library refuses.
func unhashable(pool *Pool, inputs []*model.Input) model.Findings {
	var subjects []*model.Object
	for _, input := range inputs {
		if _, err := mcyaml.Spec(input.Config.Spec); err != nil {
			subjects = append(subjects, merge.Subject(input))
		}
	}
	if subjects == nil {
		subjects = append(subjects, pool.Object)
	}
	var findings model.Findings
	for _, subject := range subjects {
		findings = append(findings, subject.Finding(model.Error, "unhashable-text",
			"spec holds a control character that the operator cannot write as YAML, so it cannot name the render",
			"remove the character, or put the text into a file as base64", "spec"))
	}
	return findings
}
