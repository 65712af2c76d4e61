package nodefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	kjson "sigs.k8s.io/json"

	"github.com/poolsync/poolsync/internal/document"
)

// KubeletDropIns is the kubelet's --config-dir.
const KubeletDropIns = "/etc/openshift/kubelet.conf.d"

func readKubelet(f *file) {
	settings, ok := f.decodeYAML()
	if !ok {
		return
	}
	if settings["kind"] != "KubeletConfiguration" || settings["apiVersion"] != kubeletv1.SchemeGroupVersion.String() {
		fix := "add both lines"
		if path.Dir(f.path) != KubeletDropIns {
			fix = "this replaces the whole file; set single values with a KubeletConfig"
		}
		f.refuse("lacks kind: KubeletConfiguration or apiVersion: kubelet.config.k8s.io/v1beta1", fix)
		return
	}
	data, _ := json.Marshal(settings) // a document holds only what JSON can
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &kubeletv1.KubeletConfiguration{}); err != nil {
		setting := "a setting"
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
			setting = fmt.Sprintf("%.80s", mismatch.Field)
		}
		f.refuse("has "+setting+" of the wrong type", "quote sizes and durations and give them a unit; do not quote numbers, true or false")
		return
	}
	shape := document.ShapeOf[kubeletv1.KubeletConfiguration]()
	for _, unknown := range shape.Unknown(settings) {
		f.ignore(fmt.Sprintf("has %.80s, which is not a kubelet setting and is dropped", document.FieldName(unknown.Field)), shape.Fix(unknown))
	}
}

// KubeletSettings gives the settings of a kubelet file, or nil if the kubelet would not get as far as their values.
func KubeletSettings(data []byte) map[string]any {
	f := &file{format: formatOf(KubeletDropIns + "/any.conf"), data: data}
	readKubelet(f)
	if len(f.faults) > 0 && f.faults[0].Code == f.code {
		return nil
	}
	settings, _ := f.decodeYAML()
	return settings
}
