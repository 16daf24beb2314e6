// Package minors is the table of what differs between the minor versions of Kubernetes. The flags, gates and APIs of
// each are recorded from its programs, in the package vocabulary.
package minors

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

// Minor is one row of the table. Each tag is one that has been seen in use: a git tag does not always become an image.
type Minor struct {
	// Version is the patch release that has been tested.
	Version   string
	EndOfLife string
	// Etcd is the tag that Slipway runs. KubeadmEtcd is the oldest that kubeadm has chosen, where Slipway pinned none.
	Etcd, KubeadmEtcd string
	// OldestEtcd is the oldest minor of etcd that takes the flags which kubeadm writes.
	OldestEtcd string

	CloudController, Autoscaler string
	CSIProvisioner, CSIResizer  string
	// X86Controller says that the cloud controller's image has no build for Arm.
	X86Controller bool

	// Gated are the gates that make the control plane wait for an API that is off by default.
	Gated []GatedAPI
}

// GatedAPI is a gate, the gate that turns on all of its stage, and the API and resource that it needs.
type GatedAPI struct{ Gate, All, API, Resource string }

var (
	leaseCandidates = GatedAPI{"CoordinatedLeaderElection", "AllBeta", "coordination.k8s.io/v1beta1", "leasecandidates"}
	storageVersions = GatedAPI{"StorageVersionAPI", "AllAlpha", "internal.apiserver.k8s.io/v1alpha1", "storageversions"}
	deviceTaints    = GatedAPI{"DRADeviceTaints", "AllAlpha", "resource.k8s.io/v1alpha3", "devicetaintrules"}
	podCertificates = GatedAPI{
		"PodCertificateRequest", "AllBeta", "certificates.k8s.io/v1beta1", "podcertificaterequests",
	}
	mutatingPolicies = GatedAPI{
		"MutatingAdmissionPolicy", "AllBeta", "admissionregistration.k8s.io/v1beta1", "mutatingadmissionpolicies",
	}
)

// All is the table, the oldest first.
var All = []Minor{
	{
		Version: "1.33.4", EndOfLife: "2026-06-28", Etcd: "3.5.32-0", KubeadmEtcd: "3.5.21-0", OldestEtcd: "3.5",
		CloudController: "v33.1.1", Autoscaler: "v1.33.5", CSIProvisioner: "v5.2.0", CSIResizer: "v1.13.2",
		X86Controller: true,
		Gated: []GatedAPI{
			leaseCandidates, storageVersions, deviceTaints,
			{"DynamicResourceAllocation", "AllBeta", "resource.k8s.io/v1beta1", ""},
			{
				"MutatingAdmissionPolicy", "AllAlpha", "admissionregistration.k8s.io/v1alpha1",
				"mutatingadmissionpolicies",
			},
		},
	},
	{
		Version: "1.34.3", EndOfLife: "2026-10-27", Etcd: "3.6.16-0", KubeadmEtcd: "3.6.4-0", OldestEtcd: "3.5",
		CloudController: "v34.2.0", Autoscaler: "v1.34.4", CSIProvisioner: "v6.0.0", CSIResizer: "v2.0.0",
		Gated: []GatedAPI{
			leaseCandidates, storageVersions, deviceTaints, mutatingPolicies,
			{"PodCertificateRequest", "AllAlpha", "certificates.k8s.io/v1alpha1", "podcertificaterequests"},
		},
	},
	{
		Version: "1.35.12", EndOfLife: "2027-02-28", Etcd: "3.6.16-0", KubeadmEtcd: "3.6.6-0", OldestEtcd: "3.5",
		CloudController: "v35.0.8", Autoscaler: "v1.35.2", CSIProvisioner: "v6.0.0", CSIResizer: "v2.0.0",
		Gated: []GatedAPI{
			leaseCandidates, storageVersions, mutatingPolicies, podCertificates,
			{"DRADeviceTaintRules", "AllAlpha", "resource.k8s.io/v1alpha3", "devicetaintrules"},
			{"GenericWorkload", "AllAlpha", "scheduling.k8s.io/v1alpha1", "workloads"},
		},
	},
	{
		Version: "1.36.8", EndOfLife: "2027-06-28", Etcd: "3.6.16-0", KubeadmEtcd: "3.6.8-0", OldestEtcd: "3.6",
		CloudController: "v36.4.8", Autoscaler: "v1.36.1", CSIProvisioner: "v6.0.0", CSIResizer: "v2.0.0",
		Gated: []GatedAPI{
			leaseCandidates, storageVersions, podCertificates,
			{"DRADeviceTaintRules", "AllBeta", "resource.k8s.io/v1beta2", "devicetaintrules"},
			{"GenericWorkload", "AllAlpha", "scheduling.k8s.io/v1alpha2", "podgroups"},
		},
	},
	{
		Version: "1.37.2", EndOfLife: "2027-10-28", Etcd: "3.7.1-0", KubeadmEtcd: "3.7.0-0", OldestEtcd: "3.6",
		CloudController: "v37.0.1", Autoscaler: "v1.37.0", CSIProvisioner: "v6.0.0", CSIResizer: "v2.0.0",
		Gated: []GatedAPI{
			leaseCandidates, storageVersions,
			{"GenericWorkload", "AllBeta", "scheduling.k8s.io/v1beta1", "podgroups"},
			{"CompositePodGroup", "AllAlpha", "scheduling.k8s.io/v1alpha3", "compositepodgroups"},
		},
	},
}

// The ends of the table. New specs start on Newest.
var (
	Oldest = All[0]
	Newest = All[len(All)-1]
)

// MutatingPolicyAPI returns the API of MutatingAdmissionPolicy, and whether it and its gate are off by default.
func (m Minor) MutatingPolicyAPI() (api string, gated bool) {
	for _, g := range m.Gated {
		if g.Gate == mutatingPolicies.Gate {
			return g.API, true
		}
	}
	return "admissionregistration.k8s.io/v1", false
}

// Number returns the 34 of 1.34.3, or 0 for what is no version.
func Number(version string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(semver.MajorMinor("v"+version), "v1."))
	return number
}

// Number returns the 34 of 1.34.
func (m Minor) Number() int { return Number(m.Version) }

// Of returns the row of a version. One that the table lacks gets the newest, whose tags are at least known to exist.
func Of(version string) Minor { return numbered(Number(version)) }

// Next returns the row after this one, or the newest.
func (m Minor) Next() Minor { return numbered(m.Number() + 1) }

func numbered(number int) Minor {
	if i := slices.IndexFunc(All, func(m Minor) bool { return m.Number() == number }); i >= 0 {
		return All[i]
	}
	return Newest
}

// Ended reports whether upstream has stopped making fixes.
func (m Minor) Ended(now time.Time) bool { return cmp.Less(m.EndOfLife, now.Format(time.DateOnly)) }
