package blueprint

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const kmsGrant = generatedPrefix + "kms_key"

// grantSettings lets the control-plane machines use the KMS keys and the audit token that the spec names.
func (b *builder) grantSettings() (grants []schemas.Address) {
	cp := b.ControlPlane
	grant := func(name, key, on, role string) ref {
		added := b.add(cp.Block, name, key,
			kinds.Grant{On: on, Role: role, Principal: principal(b.controlPlaneAccount)})
		grants = append(grants, added.Address)
		return added
	}
	for _, key := range cp.Encryption.KMSKeys() {
		added := grant(kmsGrant, key, key, "roles/cloudkms.cryptoKeyEncrypterDecrypter")
		added.Holds = "any Secret that this key still encrypts (keep it in read_kms_keys until all are written again)"
	}
	if cp.Audit != nil && cp.Audit.Webhook != nil && cp.Audit.Webhook.TokenSecret != "" {
		secret, _, _ := strings.Cut(cp.Audit.Webhook.TokenSecret, "/versions/")
		grant(generatedPrefix+"audit_token", "", secret, kinds.SecretReaderRole)
	}
	return grants
}

// settingRisks returns what makes the control plane weaker than it is by default.
func (b *builder) settingRisks() (risks []schemas.Risk) {
	cp, security := b.ControlPlane, b.ControlPlane.PodSecurity
	add := func(holds bool, code, text string) {
		if holds {
			risks = append(risks, schemas.Risk{Code: code, Text: text})
		}
	}
	const reach = ": a pod on its machine's network can read that machine's secrets"
	exempt := slices.Concat(security.ExemptNamespaces, security.ExemptUsers, security.ExemptRuntimeClasses)
	add(security.Enforce == "privileged" || slices.Contains(cp.Admission.Disable, "PodSecurity"),
		"pod-security", "enforces no Pod Security level"+reach)
	add(len(exempt) > 0, "pod-security", "exempts "+strings.Join(exempt, ", ")+" from Pod Security"+reach)
	add(cp.Audit != nil && cp.Audit.LogsSecrets,
		"audit-secrets", "has an audit policy that records the contents of Secrets")
	if oidc := cp.OIDC; oidc != nil {
		bareGroups := oidc.GroupsClaim != "" && oidc.GroupsPrefix == ""
		bareUsers := oidc.UsernamePrefix == "" && oidc.UsernameClaim != "email"
		add(bareGroups || bareUsers, "oidc-prefix",
			"takes names from the OIDC issuer without a prefix, so the issuer can name one of Kubernetes' own")
	}
	key := cp.Encryption.KMSKey
	newKey := key != "" && !b.recorded(schemas.Address{Type: kinds.GrantKind.Type, Name: kmsGrant, Key: key})
	add(newKey && cp.Replicas > 1 && b.recorded(ControlPlane), "encryption-key",
		"writes Secrets with a key that the other members cannot read until they restart: "+
			"list it in read_kms_keys first")
	return risks
}

func (b *builder) recorded(address schemas.Address) bool {
	return slices.ContainsFunc(b.records, func(r schemas.Record) bool { return r.Address == address })
}
