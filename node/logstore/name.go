package logstore

import (
	"fmt"
	"math"
	"strings"
)

// A fileKind is the extension of a file in the log's folder.
type fileKind string

const (
	tailFile      fileKind = "open"  // Whole entries, still growing.
	sealedFile    fileKind = "log"   // Whole entries.
	keptFile      fileKind = "kept"  // The live fragments of entries.
	spareFile     fileKind = "spare" // A dead segment that waits to become the tail.
	temporaryFile fileKind = "tmp"   // Not yet complete, or being deleted.
)

// A fileName says what a file holds. Records beyond its last index do not count.
type fileName struct {
	first, last uint64
	number      uint64 // Rises with each new file. Where files overlap, the newer one is right.
	kind        fileKind
}

func tailName(first, number uint64) fileName {
	return fileName{first, math.MaxUint64, number, tailFile}
}

func (n fileName) String() string {
	switch n.kind {
	case sealedFile, keptFile:
		return fmt.Sprintf("%020d-%020d.%d.%s", n.first, n.last, n.number, n.kind)
	case tailFile:
		return fmt.Sprintf("%020d.%d.%s", n.first, n.number, n.kind)
	default:
		return fmt.Sprintf("%d.%s", n.number, n.kind)
	}
}

// parseFileName reports false for a file that is not the store's.
func parseFileName(text string) (fileName, bool) {
	n := fileName{kind: fileKind(text[strings.LastIndexByte(text, '.')+1:])}
	var err error
	switch n.kind {
	case sealedFile, keptFile:
		_, err = fmt.Sscanf(text, "%d-%d.%d.", &n.first, &n.last, &n.number)
	case tailFile:
		n.last = math.MaxUint64
		_, err = fmt.Sscanf(text, "%d.%d.", &n.first, &n.number)
	case spareFile, temporaryFile:
		_, err = fmt.Sscanf(text, "%d.", &n.number)
	default:
		return n, false
	}
	return n, err == nil && n.String() == text
}
