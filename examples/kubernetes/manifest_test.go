package kubernetes

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestAPIServerTakesTheManifest(t *testing.T) {
	kubectl := startAPIServer(t)
	manifest := string(lo.Must(os.ReadFile("topology.yaml")))
	must := func(stdin string, args ...string) string {
		t.Helper()
		output, err := kubectl(stdin, args...)
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	must(manifest, "apply", "--validate=strict", "--filename=-")

	// With no controllers, the test makes the service account and a pod, and so meets Pod Security's enforcement.
	must("", "create", "serviceaccount", "default")
	var pod map[string]any
	lo.Must0(json.Unmarshal([]byte(must("", "get", "deployment/edits", "--output=jsonpath={.spec.template}")), &pod))
	pod["apiVersion"], pod["kind"], pod["metadata"].(map[string]any)["generateName"] = "v1", "Pod", "edits-"
	text := string(lo.Must(json.Marshal(pod)))
	name := must(text, "create", "--validate=strict", "--filename=-", "--output=name")
	_, err := kubectl(strings.Replace(text, `"runAsNonRoot":true`, `"runAsNonRoot":false`, 1), "create", "--filename=-")
	if err == nil || !strings.Contains(err.Error(), "is forbidden: violates PodSecurity") {
		t.Errorf("a pod that may run as root: %v", err)
	}

	for object, path := range map[string]string{
		"service": "selector", "poddisruptionbudget": "selector.matchLabels", "networkpolicy": "podSelector.matchLabels",
	} {
		selector := must("", "get", object+"/edits", "--output=go-template={{range $k, $v := .spec."+path+"}}{{$k}}={{$v}},{{end}}")
		if got := must("", "get", "pods", "--output=name", "--selector="+strings.TrimSuffix(selector, ",")); selector == "" || got != name {
			t.Errorf("the %s selects %q by %q, want %q", object, got, selector, name)
		}
	}

	for _, c := range []struct{ right, wrong, cause string }{
		{"readinessProbe:", "readynessProbe:", "unknown field"},
		{"containerPort: 7700", "containerPort: 77000", "between 1 and 65535"},
		{"status.podIP", "status.podAddress", "status.podAddress"},
		{"allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "would violate PodSecurity"},
	} {
		broken := strings.Replace(manifest, c.right, c.wrong, 1)
		if output, err := kubectl(broken, "apply", "--validate=strict", "--dry-run=server", "--filename=-"); err == nil || !strings.Contains(output, c.cause) {
			t.Errorf("with %q, want a refusal that says %q; got %v:\n%s", c.wrong, c.cause, err, output)
		}
	}
}
