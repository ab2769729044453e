//go:build unix

package disk

import "os"

var openFile = os.OpenFile
