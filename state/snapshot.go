// Package state records which objects a cluster has. A snapshot holds what was known when the last run ended, a journal
// holds each change since, and a lock allows one writer at a time. To fold the journal is to write a new snapshot that
// includes it. A state is kept in a local Folder, or Shared in a bucket.
package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/slipway-dev/slipway/schemas"
)

// format is the version of the snapshots and journals that this program writes. Format 1 only lacks some fields.
const format = 2

// Snapshot is the whole state at one moment. Its secrets are redacted.
type Snapshot struct {
	Format int `json:"format"`
	// Checksum is set only in the encoded form.
	Checksum string `json:"checksum,omitempty"`
	// Serial counts the changes ever made.
	Serial  int64            `json:"serial"`
	Owner   schemas.Owner    `json:"owner,omitzero"`
	Project string           `json:"project,omitempty"`
	Records []schemas.Record `json:"records"` // in key order
	Outputs schemas.Attrs    `json:"outputs,omitempty"`
	Plans   Plans            `json:"saved_plans,omitzero"`
	// LetGo are the objects that a removed block released from management. They still have the cluster's mark.
	LetGo []schemas.Record `json:"let_go,omitempty"`
	Facts Facts            `json:"facts,omitzero"`
	// LiteralTexts lists the user's strings that read like a stored secret. It is set only in the encoded form.
	LiteralTexts []string `json:"literal_texts,omitempty"`
}

// Lookup returns a function that finds a record, as Store.Get does.
func (s *Snapshot) Lookup() func(schemas.RecordKey) (schemas.Record, bool) {
	records := make(map[schemas.RecordKey]schemas.Record, len(s.Records))
	for _, record := range s.Records {
		records[record.Key()] = record
	}
	return func(key schemas.RecordKey) (schemas.Record, bool) {
		record, ok := records[key]
		return record, ok
	}
}

// contents is the state in memory, with its records in a map so that a change is cheap.
type contents struct {
	serial  int64
	claim   claim
	records map[schemas.RecordKey]schemas.Record
	outputs schemas.Attrs
	plans   Plans
	facts   Facts
	torn    bool // the journal's last line was incomplete
}

// claim says which cluster a state belongs to.
type claim struct {
	Owner   schemas.Owner `json:"owner"`
	Project string        `json:"project"`
}

func emptyContents() *contents { return &contents{records: map[schemas.RecordKey]schemas.Record{}} }

func (c *contents) snapshot() *Snapshot {
	s := &Snapshot{
		Format: format, Serial: c.serial, Owner: c.claim.Owner, Project: c.claim.Project,
		Records: make([]schemas.Record, 0, len(c.records)), Outputs: maps.Clone(c.outputs), Plans: c.plans,
		Facts: c.facts,
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.records), compareKeys) {
		if record := cloneRecord(c.records[key]); record.LetGo {
			s.LetGo = append(s.LetGo, record)
		} else {
			s.Records = append(s.Records, record)
		}
	}
	return s
}

func compareKeys(a, b schemas.RecordKey) int {
	return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Retired, b.Retired))
}

// cloneRecord returns a record whose top-level attributes a caller may set without changing the store.
func cloneRecord(record schemas.Record) schemas.Record {
	record.Attrs = maps.Clone(record.Attrs)
	return record
}

// blankSum takes the checksum's place while the checksum is computed.
const blankSum = "00000000"

// snapshotChecksum returns the checksum of a snapshot whose checksum field holds written. It ignores white space, so
// that changed line endings or indentation do not count as damage.
func snapshotChecksum(data []byte, written string) (string, error) {
	compact := jsontext.Value(bytes.Replace(data, []byte(`"`+written+`"`), []byte(`"`+blankSum+`"`), 1))
	err := compact.Compact()
	return checksum(compact), err
}

// Encode returns the snapshot in its stored form.
func (s Snapshot) Encode() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	s.Checksum, s.LiteralTexts = blankSum, literalTexts(s.Records, s.Outputs)
	if err := encoder.Encode(s); err != nil {
		return nil, err
	}
	sum, err := snapshotChecksum(out.Bytes(), blankSum)
	return bytes.Replace(out.Bytes(), []byte(blankSum), []byte(sum), 1), err
}

func decodeSnapshot(data []byte) (*contents, error) {
	var snapshot Snapshot
	if err := decode(data, &snapshot, &snapshot.Format); err != nil {
		return nil, err
	}
	if snapshot.Checksum != "" {
		sum, _ := snapshotChecksum(data, snapshot.Checksum) // data is valid JSON
		if sum != snapshot.Checksum {
			return nil, errors.New(
				`it does not match its checksum (if you edited it on purpose, delete its "checksum" line)`)
		}
	}
	if snapshot.Records == nil {
		return nil, errors.New("it has no list of records")
	}
	restoreSecrets(snapshot.Records, snapshot.Outputs, snapshot.LiteralTexts)
	c := emptyContents()
	c.serial, c.claim, c.outputs = snapshot.Serial, claim{snapshot.Owner, snapshot.Project}, snapshot.Outputs
	c.plans, c.facts = snapshot.Plans, snapshot.Facts
	for i, record := range slices.Concat(snapshot.Records, snapshot.LetGo) {
		if err := checkAddresses(record); err != nil {
			return nil, fmt.Errorf("record %d %w", i+1, err)
		}
		if _, twice := c.records[record.Key()]; twice {
			return nil, fmt.Errorf("%s is recorded twice", record.Address)
		}
		c.records[record.Key()] = record
	}
	return c, nil
}

// checkAddresses rejects a record with an empty address, which could be written but not read back.
func checkAddresses(record schemas.Record) error {
	switch {
	case record.Address == schemas.Address{}:
		return errors.New("has no address")
	case slices.Contains(record.DependsOn, schemas.Address{}), slices.Contains(record.Groups, schemas.Address{}):
		return errors.New("has an empty address in depends_on or groups")
	}
	return nil
}

// newerFormatError is the error for a document from a later Slipway.
type newerFormatError int

func (f newerFormatError) Error() string {
	return fmt.Sprintf("it has format %d and this Slipway knows formats up to %d: upgrade Slipway", int(f), format)
}

// decode reads a document. version points at its Format field. Unknown fields are an error, since writing the state
// back would lose them.
func decode[T Snapshot | batch](data []byte, document *T, version *int) error {
	err := jsonv2.Unmarshal(data, document, jsonv2.RejectUnknownMembers(true))
	if err == nil && *version >= 1 && *version <= format {
		return nil
	}
	// A newer format may have any shape, so its number explains more than the decoder's complaint does.
	var head struct {
		Format int `json:"format"`
	}
	switch headErr := json.Unmarshal(data, &head); {
	case headErr != nil:
		return headErr
	case head.Format > format:
		return newerFormatError(head.Format)
	case head.Format < 1:
		return errors.New("it has no format number")
	}
	return err
}
