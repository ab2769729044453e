package routing

// A splitKey is the key of the message in hand.
type splitKey struct {
	words  []string
	byWord map[string]positions // Filled on demand, for a long key.
}

// fewWords is how many words are quicker to look through than to put in a map.
const fewWords = 16

// appendWords splits a key. As in RabbitMQ, an empty key has no words, rather than one empty word.
func appendWords(words []string, key string) []string {
	if key == "" {
		return words
	}
	start := 0
	for i := range len(key) {
		if key[i] == '.' {
			words, start = append(words, key[start:i]), i+1
		}
	}
	return append(words, key[start:])
}

// forget lets go of the log entry that the words are part of.
func (k *splitKey) forget() {
	if len(k.words) > fewWords {
		clear(k.byWord)
	}
	clear(k.words)
	k.words = k.words[:0]
}

func (k *splitKey) placesOf(word string) (at positions) {
	if len(k.words) <= fewWords {
		for i := range k.words {
			if k.words[i] == word {
				at.add(i)
			}
		}
		return at
	}
	if len(k.byWord) == 0 {
		k.mapWords()
	}
	return k.byWord[word]
}

func (k *splitKey) mapWords() {
	if k.byWord == nil {
		k.byWord = map[string]positions{}
	}
	for i, word := range k.words {
		at := k.byWord[word]
		at.add(i)
		k.byWord[word] = at
	}
}
