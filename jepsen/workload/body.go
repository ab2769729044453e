package workload

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/ferrymq/ferry/jepsen/history"
)

const (
	bodyHeaderBytes = 16
	// Most bodies are small. The rest span many sectors, and fill segments soon.
	smallBodyBytes, largeBodyBytes, oneLargeIn = 200, 16 << 10, 50
)

// Body holds an id and an amount, and then bytes that follow from the two, as their number does.
func Body(id history.ID, amount int64) []byte {
	random := rand.NewPCG(uint64(id), uint64(amount))
	size := random.Uint64() % smallBodyBytes
	if random.Uint64()%oneLargeIn == 0 {
		size = random.Uint64() % largeBodyBytes
	}
	b := make([]byte, 0, bodyHeaderBytes+size+8)
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, uint64(id)), uint64(amount))
	for uint64(len(b)) <= bodyHeaderBytes+size {
		b = binary.BigEndian.AppendUint64(b, random.Uint64())
	}
	return b
}

// parse reports false unless every byte is as Body makes it.
func parse(b []byte) (id history.ID, amount int64, intact bool) {
	if len(b) < bodyHeaderBytes {
		return 0, 0, false
	}
	id, amount = history.ID(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint64(b[8:]))
	return id, amount, bytes.Equal(b, Body(id, amount))
}
