package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/schemas"
)

// entry is one atomic change.
type entry struct {
	Claim   *claim              `json:"claim,omitempty"`
	Drop    []schemas.RecordKey `json:"drop,omitempty"`
	Put     []schemas.Record    `json:"put,omitempty"`
	Outputs *schemas.Attrs      `json:"outputs,omitempty"`
	Plan    *string             `json:"plan,omitempty"`
	Facts   *Facts              `json:"facts,omitempty"`

	LiteralTexts []string `json:"literal_texts,omitempty"`
}

func (e entry) outputs() schemas.Attrs { return ptr.Deref(e.Outputs, nil) }

func (c *contents) apply(e entry) {
	c.serial++
	if e.Claim != nil {
		c.claim = *e.Claim
	}
	for _, key := range e.Drop {
		delete(c.records, key)
	}
	for _, record := range e.Put {
		c.records[record.Key()] = record
	}
	if e.Outputs != nil {
		c.outputs = *e.Outputs
	}
	if e.Plan != nil {
		c.plans.open(*e.Plan)
	}
	if e.Facts != nil {
		c.facts = *e.Facts
	}
}

func (c *contents) changedBy(e entry) bool {
	present := func(key schemas.RecordKey) bool {
		_, ok := c.records[key]
		return ok
	}
	differs := func(record schemas.Record) bool { return !reflect.DeepEqual(record, c.records[record.Key()]) }
	return e.Claim != nil && *e.Claim != c.claim || e.Plan != nil && *e.Plan != c.plans.Open ||
		e.Facts != nil && !reflect.DeepEqual(*e.Facts, c.facts) ||
		e.Outputs != nil && !schemas.Equal(*e.Outputs, c.outputs) ||
		slices.ContainsFunc(e.Drop, present) || slices.ContainsFunc(e.Put, differs)
}

// batch is the entries that were synced together. It is one line of the journal with one checksum, because a power cut
// may keep any part of an unsynced write. This way only the last line can be incomplete.
type batch struct {
	Format  int     `json:"format"`
	Serial  int64   `json:"serial"` // of the first entry
	Entries []entry `json:"entries"`
}

// batchStart follows each checksum. Compact JSON cannot hold it anywhere else.
const batchStart = ` {"format":`

func checksum(body []byte) string {
	return fmt.Sprintf("%08x", crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func encodeBatch(b batch) ([]byte, error) {
	body, err := json.Marshal(b)
	return fmt.Appendf(nil, "%s %s\n", checksum(body), body), err
}

// replay applies the entries of a journal that the snapshot does not hold already.
func (c *contents) replay(journal []byte) error {
	for number := 1; len(journal) > 0; number++ {
		var line []byte
		line, journal, _ = bytes.Cut(journal, []byte("\n"))
		sum, body, _ := bytes.Cut(line, []byte(" "))
		if string(sum) != checksum(body) {
			// A damaged newline joins two lines, which must not pass for one incomplete last line.
			if len(journal) == 0 && bytes.Count(line, []byte(batchStart)) <= 1 {
				c.torn = true
				return nil // that write never returned, so nothing relied on it
			}
			return fmt.Errorf("line %d does not match its checksum", number)
		}
		var b batch
		if err := decode(body, &b, &b.Format); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if b.Serial > c.serial+1 {
			return fmt.Errorf("line %d holds change %d, but what comes before it ends at change %d", number,
				b.Serial, c.serial)
		}
		for i, e := range b.Entries {
			for _, record := range e.Put {
				if err := checkAddresses(record); err != nil {
					return fmt.Errorf("line %d: a record %w", number, err)
				}
			}
			if b.Serial+int64(i) > c.serial {
				restoreSecrets(e.Put, e.outputs(), e.LiteralTexts)
				c.apply(e)
			}
		}
	}
	return nil
}
