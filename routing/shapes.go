package routing

import "github.com/ferrymq/ferry/message"

// shapes bounds how many nodes of a topic trie one key can visit. A pattern's shape is where its wildcards are.
// However many patterns have one shape, a key fits few of them: one way, for each placing of the words that follow a #.
type shapes struct {
	patterns map[string]int // How many different ones have each shape.
	words    int            // The bound.
}

// differentWords is about how many different words a key can have.
const differentWords = (message.MaxNameBytes + 1) / 2

// count adds a pattern, or with a change of -1 removes it.
func (s *shapes) count(path []string, change int) {
	shape, reach := shapeOf(path)
	if s.patterns == nil {
		s.patterns = map[string]int{}
	}
	before := s.patterns[shape]
	after := before + change
	if s.patterns[shape] = after; after == 0 {
		delete(s.patterns, shape)
	}
	s.words += min(after*len(path), reach) - min(before*len(path), reach)
}

// shapeOf also returns how many nodes a key can visit among all the patterns of that shape.
func shapeOf(path []string) (_ string, reach int) {
	shape, ways, gaps, afterGap := make([]byte, len(path)), 1, 0, false
	for i, word := range path {
		switch word {
		case anyWords:
			shape[i], afterGap = '#', true
		case oneWord:
			shape[i] = '*'
		default:
			if afterGap {
				gaps, afterGap = gaps+1, false
				ways = min(ways*differentWords/gaps, MaxPatternWords) // More makes no difference.
			}
		}
		reach += ways
	}
	return string(shape), reach
}
