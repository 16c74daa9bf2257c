package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// RetargetRepeatedPorts prepares objects for Normalize, which keeps only the first name of a container port that is
// declared twice. The probes and Services that use a later name get the first instead. It returns, for each
// workload, the names that are about to go.
func RetargetRepeatedPorts(objects []*unstructured.Unstructured) map[Ref][]string {
	var lost map[Ref][]string
	for _, workload := range objects {
		path, ok := PodTemplatePath(workload.GroupVersionKind().GroupKind())
		if !ok {
			continue
		}
		pod := mapAt(workload.Object, path...)
		for _, container := range slices.Concat(mapsAt(pod, "spec", "initContainers"), mapsAt(pod, "spec", "containers")) {
			first := map[listKey]string{}
			for _, port := range mapsAt(container, "ports") {
				name, _ := port["name"].(string)
				kept := first[portKey(port)]
				if kept == "" {
					first[portKey(port)] = name
				}
				if kept == "" || name == "" || name == kept {
					continue
				}
				retargetProbes(container, name, kept)
				retargetServices(objects, mapAt(pod, "metadata", "labels"), name, kept)
				if lost == nil {
					lost = map[Ref][]string{}
				}
				lost[RefOf(workload)] = append(lost[RefOf(workload)], name)
			}
		}
	}
	return lost
}

func retargetProbes(container map[string]any, from, to string) {
	for _, probe := range []map[string]any{
		mapAt(container, "livenessProbe"), mapAt(container, "readinessProbe"), mapAt(container, "startupProbe"),
		mapAt(container, "lifecycle", "postStart"), mapAt(container, "lifecycle", "preStop"),
	} {
		for _, action := range []map[string]any{mapAt(probe, "httpGet"), mapAt(probe, "tcpSocket")} {
			if action["port"] == from {
				action["port"] = to
			}
		}
	}
}

func retargetServices(objects []*unstructured.Unstructured, podLabels map[string]any, from, to string) {
	for _, service := range objects {
		if service.GroupVersionKind().GroupKind() != Service {
			continue
		}
		selector := mapAt(service.Object, "spec", "selector")
		selects := len(selector) > 0
		for key, value := range selector {
			text, _ := value.(string)
			selects = selects && podLabels[key] == text
		}
		for _, port := range mapsAt(service.Object, "spec", "ports") {
			if selects && port["targetPort"] == from {
				port["targetPort"] = to
			}
		}
	}
}

// mapAt returns the map at path, itself and not a copy, or nil.
func mapAt(content map[string]any, path ...string) map[string]any {
	for _, field := range path {
		content, _ = content[field].(map[string]any)
	}
	return content
}

// mapsAt returns the maps in the list at path.
func mapsAt(content map[string]any, path ...string) []map[string]any {
	list, _ := mapAt(content, path[:len(path)-1]...)[path[len(path)-1]].([]any)
	var found []map[string]any
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}
