package node

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"

	"github.com/ferrymq/ferry/fsm"
)

const maxPasswordBytes = 1024

// hashCost is Argon2id's memory in KiB, passes and lanes. Each hash records its own, so the default can rise.
type hashCost struct {
	memory, passes uint32
	lanes          uint8
}

var defaultCost = hashCost{memory: 19 << 10, passes: 2, lanes: 1}

const hashPrefix = "$argon2id$v=19$m=%d,t=%d,p=%d$"

// CheckPassword refuses a password that is empty or absurdly long.
func CheckPassword(password string) error {
	if password == "" || len(password) > maxPasswordBytes {
		return fsm.Refuse(fsm.Invalid, "the password has %d bytes; give one of 1 to %d", len(password), maxPasswordBytes)
	}
	return nil
}

func newHash(password string) fsm.PasswordHash {
	return hashWith(password, []byte(rand.Text()), defaultCost)
}

// hashWith returns a hash in the PHC string format.
func hashWith(password string, salt []byte, cost hashCost) fsm.PasswordHash {
	key := argon2.IDKey([]byte(password), salt, cost.passes, cost.memory, cost.lanes, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fsm.PasswordHash(fmt.Sprintf(hashPrefix, cost.memory, cost.passes, cost.lanes) + encode(salt) + "$" + encode(key))
}

// matches takes as long for a hash that it cannot read, so that its time does not show which users exist.
func matches(hash fsm.PasswordHash, password string) bool {
	cost, salt := defaultCost, []byte(nil)
	var rest string
	if _, err := fmt.Sscanf(string(hash), hashPrefix+"%s", &cost.memory, &cost.passes, &cost.lanes, &rest); err == nil {
		encodedSalt, _, _ := strings.Cut(rest, "$")
		salt, _ = base64.RawStdEncoding.DecodeString(encodedSalt)
	}
	return subtle.ConstantTimeCompare([]byte(hashWith(password, salt, cost)), []byte(hash)) == 1
}
