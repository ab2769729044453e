package node

import (
	"cmp"
	"crypto/md5" //nolint:gosec // Only to check what RabbitMQ stored.
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
	"strings"

	"golang.org/x/crypto/argon2"

	"github.com/ferrymq/ferry/fsm"
)

// A stored hash is Argon2id in the PHC string format, or the name of one of RabbitMQ's algorithms, a "$" and what RabbitMQ stored.

const maxPasswordBytes = 1024

// CheckPassword refuses a password that is empty or absurdly long.
func CheckPassword(password string) error {
	if password == "" || len(password) > maxPasswordBytes {
		return fsm.Refuse(fsm.Invalid, "the password has %d bytes; give one of 1 to %d", len(password), maxPasswordBytes)
	}
	return nil
}

// hashCost is Argon2id's memory in KiB, passes and lanes. Each hash records its own, so the default can rise.
type hashCost struct {
	memory, passes uint32
	lanes          uint8
}

var (
	defaultCost = hashCost{memory: 19 << 10, passes: 2, lanes: 1}
	// maxCost bounds what an imported hash can make a node spend on a login.
	maxCost = hashCost{memory: 64 << 10, passes: 4, lanes: 4}
)

const (
	hashPrefix   = "$argon2id$v=19$m=%d,t=%d,p=%d$"
	keyBytes     = 32
	maxSaltBytes = 64
)

// A slowHash is an Argon2id hash.
type slowHash struct {
	hashCost
	salt, key []byte
}

func newHash(password string) fsm.PasswordHash {
	return hashWith(password, []byte(rand.Text()), defaultCost)
}

func hashWith(password string, salt []byte, cost hashCost) fsm.PasswordHash {
	h := slowHash{hashCost: cost, salt: salt}
	h.key = h.derive(password)
	return h.stored()
}

func (h slowHash) derive(password string) []byte {
	return argon2.IDKey([]byte(password), h.salt, h.passes, h.memory, h.lanes, keyBytes)
}

func (h slowHash) matches(password string) bool {
	return subtle.ConstantTimeCompare(h.derive(password), h.key) == 1
}

func (h slowHash) stored() fsm.PasswordHash {
	encode := base64.RawStdEncoding.EncodeToString
	return fsm.PasswordHash(fmt.Sprintf(hashPrefix, h.memory, h.passes, h.lanes) + encode(h.salt) + "$" + encode(h.key))
}

// parseSlowHash takes only what stored would write, at a cost that a node can bear.
func parseSlowHash(stored fsm.PasswordHash) (h slowHash, ok bool) {
	var rest string
	if _, err := fmt.Sscanf(string(stored), hashPrefix+"%s", &h.memory, &h.passes, &h.lanes, &rest); err != nil {
		return h, false
	}
	salt, key, _ := strings.Cut(rest, "$")
	h.salt, _ = base64.RawStdEncoding.DecodeString(salt)
	h.key, _ = base64.RawStdEncoding.DecodeString(key)
	return h, h.stored() == stored && len(h.key) == keyBytes && len(h.salt) <= maxSaltBytes &&
		h.memory <= maxCost.memory && 0 < h.passes && h.passes <= maxCost.passes && 0 < h.lanes && h.lanes <= maxCost.lanes
}

// The values of hashing_algorithm.
const (
	argon2Algorithm  = "ferry_password_hashing_argon2id"
	defaultAlgorithm = "rabbit_password_hashing_sha256"
)

var rabbitAlgorithms = map[string]func() hash.Hash{
	defaultAlgorithm: sha256.New, "rabbit_password_hashing_sha512": sha512.New, "rabbit_password_hashing_md5": md5.New,
}

const rabbitSaltBytes = 4

// matchesRabbitHash is false for any other kind of hash. RabbitMQ stores a salt, and the digest of that and the password.
func matchesRabbitHash(stored fsm.PasswordHash, password string) bool {
	algorithm, encoded, _ := strings.Cut(string(stored), "$")
	salted, _ := base64.StdEncoding.DecodeString(encoded)
	if rabbitAlgorithms[algorithm] == nil || len(salted) < rabbitSaltBytes {
		return false
	}
	digest := rabbitAlgorithms[algorithm]()
	digest.Write(salted[:rabbitSaltBytes])
	digest.Write([]byte(password))
	return subtle.ConstantTimeCompare(digest.Sum(nil), salted[rabbitSaltBytes:]) == 1
}

// ImportHash takes the hashing_algorithm and password_hash of RabbitMQ's API. An empty hash is fsm.NoPassword.
func ImportHash(algorithm, encoded string) (fsm.PasswordHash, error) {
	algorithm = cmp.Or(algorithm, defaultAlgorithm)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	switch digest := rabbitAlgorithms[algorithm]; {
	case encoded == "":
		return fsm.NoPassword, nil
	case err != nil:
		return "", fsm.Refuse(fsm.Invalid, "the password hash is not base64; give it as it was exported")
	case algorithm == argon2Algorithm:
		if _, ok := parseSlowHash(fsm.PasswordHash(raw)); !ok {
			return "", fsm.Refuse(fsm.Invalid, "the password hash is not Argon2id with a key of %d bytes and at most m=%d,t=%d,p=%d; give it as Ferry exported it",
				keyBytes, maxCost.memory, maxCost.passes, maxCost.lanes)
		}
		return fsm.PasswordHash(raw), nil
	case digest == nil:
		return "", fsm.Refuse(fsm.Invalid, "the hashing algorithm is unknown; use rabbit_password_hashing_ with sha256, sha512 or md5, or %s", argon2Algorithm)
	case len(raw) != rabbitSaltBytes+digest().Size():
		return "", fsm.Refuse(fsm.Invalid, "the password hash has %d bytes, and %s makes %d; name the algorithm that made it",
			len(raw), algorithm, rabbitSaltBytes+digest().Size())
	}
	return fsm.PasswordHash(algorithm + "$" + base64.StdEncoding.EncodeToString(raw)), nil
}

// ExportHash undoes ImportHash.
func ExportHash(stored fsm.PasswordHash) (algorithm, encoded string) {
	switch algorithm, encoded, _ = strings.Cut(string(stored), "$"); {
	case encoded == "":
		return defaultAlgorithm, ""
	case algorithm == "":
		return argon2Algorithm, base64.StdEncoding.EncodeToString([]byte(stored))
	}
	return algorithm, encoded
}

// IsDefaultLogin reports whether a user and a hash are guest's with the password that everyone knows.
func IsDefaultLogin(user string, hash fsm.PasswordHash) bool {
	slow, isSlow := parseSlowHash(hash)
	return user == Guest && (matchesRabbitHash(hash, Guest) || isSlow && slow.matches(Guest))
}
