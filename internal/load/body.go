package load

import (
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"time"
)

// A body begins with a checksum of the rest (4 bytes), the publisher (2), its number for the message (6)
// and the time of sending (4). Random bytes follow.
const (
	headerSize = 16
	numberBits = 48
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A stamp is what a body says of itself.
type stamp struct {
	publisher int
	number    int64
	sent      uint32
}

// microseconds wraps every 71 minutes, which a difference survives.
func microseconds(d time.Duration) uint32 { return uint32(d.Microseconds()) }

// bodies is a pool of random bytes. Copying from it costs far less than making new ones for each message.
type bodies []byte

const poolBytes = 4<<20 - 1 // Odd, so that a second pass starts at other places.

func newBodies(size int) bodies {
	pool := make(bodies, size+poolBytes)
	_, _ = rand.Read(pool) // It never fails.
	return pool
}

func (pool bodies) fill(body []byte, s stamp) {
	binary.BigEndian.PutUint64(body[4:], uint64(s.publisher)<<numberBits|uint64(s.number))
	binary.BigEndian.PutUint32(body[12:], s.sent)
	// In order, since a random place would cost a short message a miss of the cache. Each publisher starts at its own.
	start := (int64(s.publisher)*poolBytes/7 + s.number*int64(len(body))) % poolBytes
	copy(body[headerSize:], pool[start:])
	binary.BigEndian.PutUint32(body, crc32.Checksum(body[4:], castagnoli))
}

func readStamp(body []byte, size int) (s stamp, intact bool) {
	if len(body) != size || binary.BigEndian.Uint32(body) != crc32.Checksum(body[4:], castagnoli) {
		return stamp{}, false
	}
	id := binary.BigEndian.Uint64(body[4:])
	return stamp{
		publisher: int(id >> numberBits),
		number:    int64(id & (1<<numberBits - 1)),
		sent:      binary.BigEndian.Uint32(body[12:]),
	}, true
}
