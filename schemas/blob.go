package schemas

import (
	"errors"
	"time"
)

// Blob describes an object in a bucket.
type Blob struct {
	Name string
	// Generation differs with each write to the name, and is never 0.
	Generation int64
	Size       int64
	Created    time.Time // by the server's clock
	Metadata   map[string]string
}

var (
	// ErrNoBlob says that a bucket has no object of that name and generation.
	ErrNoBlob = errors.New("there is no such object")
	// ErrBlobChanged says that a write was refused, because someone else's came first.
	ErrBlobChanged = errors.New("someone else has written the object")
)
