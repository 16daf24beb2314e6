package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// rotationAddress is the resource that says how far each rotation has come. It waits for everything that uses a key,
// so a phase is recorded only once every machine has it.
var rotationAddress = schemas.Address{Type: kinds.RotationKind.Type, Name: "main"}

var phases = map[int64]string{
	kinds.TrustBoth: "the new key is made and trusted beside the old",
	kinds.UseNew:    "the new key is put to use, and the old is still trusted",
	kinds.DropOld:   "the old key is no longer trusted",
}

// keyring holds the trusted generations of one key. The first is the one in use.
type keyring []ref

func (k keyring) bundle(attr string) string {
	var text strings.Builder
	for _, key := range k {
		text.WriteString(key.attr(attr))
	}
	return text.String()
}

func generationOf(attrs schemas.Attrs) int64 {
	return max(attrs.Int("generation"), 1)
}

// generation adds one generation of a key, in the secret that they all share.
func generation[T schemas.Config](b *builder, name string, secret ref, number int64, config func(kinds.Stored) T) ref {
	stored, index := kinds.Stored{Secret: secret.id()}, ""
	if number > 1 {
		stored.Generation, index = number, strconv.FormatInt(number, 10)
	}
	return b.add(b.ControlPlane.Block, generatedPrefix+name, index, config(stored))
}

// addRotatingKey adds a key's secret, and the generations that are trusted in the next phase of its rotation.
func addRotatingKey[T schemas.Config](b *builder, k key, config func(kinds.Stored) T) keyring {
	secret, wanted := b.secret(k), b.ControlPlane.Generations.Of(k.name)
	fresh := generation(b, k.name, secret, wanted, config)
	fresh.Holds = k.holds
	old, phase := b.rotation(k.name, fresh.Address.Type, wanted)
	if wanted > 1 {
		b.phases[k.name] = kinds.Phase{Generation: wanted, Phase: phase}
	}
	if old != 0 {
		b.rotationRisks = append(b.rotationRisks, schemas.Risk{Code: "rotation", Text: fmt.Sprintf(
			"rotates %s, in three phases that this apply goes through; in phase %d, %s",
			k.holds, phase, phases[phase])})
	}
	switch phase {
	case kinds.TrustBoth:
		return keyring{generation(b, k.name, secret, old, config), fresh}
	case kinds.UseNew:
		return keyring{fresh, generation(b, k.name, secret, old, config)}
	}
	return keyring{fresh}
}

// rotation reads from state which generation is being replaced, or 0 if none is, and which phase comes next.
func (b *builder) rotation(name, typ string, wanted int64) (old, phase int64) {
	var others []int64
	var done kinds.Phase
	for _, record := range b.records {
		switch number := generationOf(record.Attrs); {
		case record.Address == rotationAddress && !record.Creating():
			progress, _ := schemas.Decode[kinds.Rotation](record.Attrs) // Slipway wrote the record
			done = progress.Keys[name]
		case record.Address.Type == typ && record.Address.Name == generatedPrefix+name && number != wanted:
			others = append(others, number)
		}
	}
	switch {
	case len(others) == 0:
		return 0, kinds.DropOld
	case len(others) > 1 || others[0] > wanted:
		highest := slices.Max(others)
		b.fail(b.ControlPlane.Block,
			fmt.Sprintf("generation.%s is %d, but the cluster is at, or on its way to, %d", name, wanted, highest),
			fmt.Sprintf("set it to %d and apply: a rotation only goes forward, and ends before the next begins",
				highest))
		return 0, kinds.DropOld
	case done.Generation != wanted:
		return others[0], kinds.TrustBoth
	}
	return others[0], min(done.Phase+1, kinds.DropOld)
}

// recordRotations adds the resource whose record marks this phase as done, and reports whether another phase follows.
func (b *builder) recordRotations() (more bool) {
	if len(b.phases) == 0 {
		return false
	}
	record := b.add(b.Cluster.Block, rotationAddress.Name, "", kinds.Rotation{Keys: b.phases})
	record.after(schemas.Group(b.ControlPlane.Path()), pools)
	for _, certificate := range b.Certificates {
		record.after(schemas.Group(certificate.Path()))
	}
	record.Risks = b.rotationRisks
	unfinished := func(p kinds.Phase) bool { return p.Phase < kinds.DropOld }
	return slices.ContainsFunc(slices.Collect(maps.Values(b.phases)), unfinished)
}
