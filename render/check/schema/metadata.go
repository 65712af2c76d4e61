package schema

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

var metadataShape = document.ShapeOf[metav1.ObjectMeta]()

func validateMetadata(kind decl.Kind, metadata map[string]any) []Violation {
	var violations []Violation
	refuse := func(problem, fix string, field ...string) {
		if strings.Contains(problem, "{{") || strings.Contains(problem, "${") {
			fix = "expand the template or variable first"
		}
		field = append([]string{"metadata"}, field...)
		violations = append(violations, Violation{Field: field, Message: document.FieldName(field) + " " + problem + ", so the API server refuses the object", Fix: fix})
	}

	if name := document.Get[string](metadata, "name"); len(content.IsDNS1123Subdomain(name)) > 0 {
		refuse(fmt.Sprintf("(%.120q) is not a valid name", name), "use up to 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end", "name")
	}
	if namespace := document.Get[string](metadata, "namespace"); kind.Namespaced && len(content.IsDNS1123Label(namespace)) > 0 {
		refuse("is missing or not valid", "name the namespace that the "+kind.Name+" is for", "namespace")
	}
	size := 0
	for _, part := range []string{"labels", "annotations"} {
		pairs, ok := metadata[part].(map[string]any)
		if !ok && metadata[part] != nil {
			refuse("must be a mapping", "write each as key: value, with no hyphen before it", part)
		}
		for key, value := range pairs {
			text, isText := value.(string)
			name := key
			if part == "annotations" {
				name, size = strings.ToLower(key), size+len(key)+len(text)
			}
			switch {
			case len(content.IsLabelKey(name)) > 0:
				refuse("is not a valid key", "use an optional domain and a slash, then up to 63 letters, digits, hyphens, underscores and dots", part, key)
			case !isText:
				refuse("must be of type string", "put the value in quotes", part, key)
			case part == "labels" && len(content.IsLabelValue(text)) > 0:
				refuse(fmt.Sprintf("(%.120q) is not a valid label value", text), "use up to 63 letters, digits, hyphens, underscores and dots; a label holds one value", part, key)
			}
		}
	}
	if size > apivalidation.TotalAnnotationSizeLimitB {
		refuse("are larger than 256 KiB", "shorten them", "annotations")
	}
	return violations
}
