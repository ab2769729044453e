package peer

import (
	"encoding/json"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/wire"
)

// Report implements node.Link.
func (l *Link) Report(id fsm.NodeID, timeout time.Duration) (report node.Report, err error) {
	var encoded []byte
	if err := l.remote(id).call(request{kind: kindReport, timeout: timeout}, blob(&encoded)); err != nil {
		return report, err
	}
	err = json.Unmarshal(encoded, &report)
	return report, err
}

func (l *Link) answerReport() (head, error) {
	encoded, err := json.Marshal(l.host.Report())
	return blob(&encoded), err
}

func blob(b *[]byte) head { return func(c *wire.Coder) { wire.Bytes(c, b) } }
