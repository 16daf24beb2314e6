package kinds

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas"
)

// The kinds that a chart has besides its objects. Only state knows them.
var (
	ReleaseKind = declare[Release](schemas.Kind{Type: "kubernetes_release", Provider: Kubernetes, Awaited: true})
	HooksKind   = declare[Hooks](schemas.Kind{Type: "kubernetes_hooks", Provider: Kubernetes, Awaited: true})
)

// Release says that a chart is installed. It is applied after all else of its block.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	Version   string `json:"version"`
	// Repository and Digest are empty for a chart in the spec's repository.
	Repository string `json:"repository"`
	Digest     string `json:"digest"`
	// Settling says that the objects are still as the install made them, and the chart now wants them otherwise.
	Settling bool `json:"settling"`
	// HelmSecrets are those in which Helm kept the release before it was imported. They are deleted in order.
	HelmSecrets []string `json:"helm_secrets"`
}

// ID implements schemas.Config.
func (r Release) ID(string) string { return r.Namespace + "/" + r.Name }

// The sides of a chart's objects that hooks run on.
const (
	Before = "before"
	After  = "after"
)

// Hooks are those of a chart that run on one side of its objects. Deletions run in reverse, so the pre-delete hooks are
// on the side After.
type Hooks struct {
	// Release is the ID of one.
	Release string `json:"release"`
	Side    string `json:"side"`
	// Each list holds the objects that a step makes, in order.
	OnCreate []schemas.Map `json:"on_create"`
	OnUpdate []schemas.Map `json:"on_update"`
	OnDelete []schemas.Map `json:"on_delete"`
	Timeout  string        `json:"timeout"`
	// Run is new after each step. The side After Follows that of the side Before, so it is still due after a kill.
	Run     string `json:"run" slipway:"computed"`
	Follows string `json:"follows"`
}

// ID implements schemas.Config.
func (h Hooks) ID(string) string { return h.Side + "/" + h.Release }

// HooksOf returns the objects that a step of the kind Hooks makes.
func HooksOf(action schemas.Action, before, after schemas.Attrs) []schemas.Map {
	switch action {
	case schemas.Create:
		return after.Items("on_create")
	case schemas.Update:
		return after.Items("on_update")
	case schemas.Delete:
		return before.Items("on_delete")
	}
	return nil
}

// HooksHoldSecret reports whether some of the hooks cannot be made from what state keeps.
func HooksHoldSecret(hooks []schemas.Map) bool {
	return slices.ContainsFunc(hooks, func(hook schemas.Map) bool { return schemas.HasSecret(hook) })
}

// Helm's annotations.
const (
	HookAnnotation       = "helm.sh/hook"
	HookWeightAnnotation = "helm.sh/hook-weight"
	hookPolicyAnnotation = "helm.sh/hook-delete-policy"
	keepAnnotation       = "helm.sh/resource-policy"
)

func wordsIn(object schemas.Map, annotation string) []string {
	return strings.FieldsFunc(strings.ToLower(object.Text("metadata", "annotations", annotation)),
		func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

// HookEvents returns when a hook runs, such as at pre-install.
func HookEvents(hook schemas.Map) []string { return wordsIn(hook, HookAnnotation) }

// UnknownHookEvent reports whether Helm has no such event.
func UnknownHookEvent(event string) bool {
	when, what, _ := strings.Cut(event, "-")
	known := (when == "pre" || when == "post") &&
		slices.Contains([]string{"install", "upgrade", "delete", "rollback"}, what)
	return !known && event != "test" && event != "test-success"
}

// When a hook's object may be deleted.
const (
	BeforeHookCreation = "before-hook-creation"
	HookSucceeded      = "hook-succeeded"
	HookFailed         = "hook-failed"
)

// HookIsDeleted reports whether a hook's object is deleted at that point. One that holds data never is.
func HookIsDeleted(hook schemas.Map, when string) bool {
	policies := wordsIn(hook, hookPolicyAnnotation)
	holdsData := []string{DefinitionType, NamespaceType, "PersistentVolumeClaim", "PersistentVolume"}
	return !slices.Contains(holdsData, Object{Manifest: hook}.Identity().Type()) &&
		(slices.Contains(policies, when) || len(policies) == 0 && when == BeforeHookCreation)
}

// HelmKeeps reports whether a chart wants an object to outlive it.
func HelmKeeps(object schemas.Map) bool {
	return slices.Contains(wordsIn(object, keepAnnotation), "keep")
}

// StoreKey is where the Secret of a release's generated values has them.
const StoreKey = "values"

// StoreName returns the name of that Secret, which is in the release's namespace.
func StoreName(release string) string { return "slipway.chart." + release }

// StoreSecret returns its manifest.
func StoreSecret(namespace, release string, values []byte) schemas.Map {
	return schemas.Map{
		"apiVersion": schemas.String("v1"), "kind": schemas.String("Secret"),
		"metadata": schemas.Map{"namespace": schemas.String(namespace), "name": schemas.String(StoreName(release))},
		"type":     schemas.String("slipway.dev/generated-values"),
		"data":     schemas.Map{StoreKey: schemas.String(base64.StdEncoding.EncodeToString(values))},
	}
}

// NamespaceOf returns the manifest of a namespace.
func NamespaceOf(name string, labels map[string]string) schemas.Map {
	metadata, values := schemas.Map{"name": schemas.String(name)}, schemas.Map{}
	for key, value := range labels {
		values[key], metadata["labels"] = schemas.String(value), values
	}
	return schemas.Map{"apiVersion": schemas.String("v1"), "kind": schemas.String(NamespaceType), "metadata": metadata}
}

// ReleaseInquiry asks for ReleaseFacts. Helm asks for Helm's own release too.
type ReleaseInquiry struct {
	Namespace, Name string
	Helm            bool
	// Secrets are those that state has for it.
	Secrets []Identity
}

// ReleaseFacts are what the cluster has of a release.
type ReleaseFacts struct {
	// Asked is false offline.
	Asked bool
	// Unread says why the generated values could not be read.
	Unread string
	Store  []byte
	// Secrets holds the data of each that was asked for, if it exists.
	Secrets map[Identity]schemas.Map
	// NamespaceExists is also true if that could not be read.
	NamespaceExists bool
	// ServerVersion is set for a cluster that Slipway did not build.
	ServerVersion string
	Helm          *HelmRelease
}

// HelmRelease is a release that Helm installed.
type HelmRelease struct {
	// Manifest has the hooks too.
	Manifest string
	// Secrets holds one name for each revision, the deployed one last.
	Secrets []string
}

var contentHash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`) })

// Unhashed returns a name without the digest of its content that kustomize's generators add.
func Unhashed(name string) string { return contentHash().ReplaceAllString(name, "") }
