package fsm

func surveyOf(s *State) Survey {
	return Survey{Lend: func(look func(*State)) error { look(s); return nil }}
}

func listed[T any](found Listing[T], err error) ([]T, error) { return found.Items, err }

// checkListed recounts what surveys and charts rely on.
func (a *audit) checkListed() {
	var ready uint64
	for _, v := range a.vhosts {
		var listed, streams []*queue
		for _, q := range inOrder(v.queues) {
			if ready += q.waiting.ready(); !isInbox(q.name) {
				listed = append(listed, q)
			}
			if q.stream != nil {
				streams = append(streams, q)
			}
		}
		checkIndex(a.TB, "listed queues", &v.listed, listed)
		checkIndex(a.TB, "listed streams", &v.streams, streams)
		checkIndex(a.TB, "listed exchanges", &v.listedExchanges, inOrder(v.exchanges))
	}
	if ready != a.ready {
		a.Fatalf("the state counts %d ready messages, want %d", a.ready, ready)
	}
}

func (v *vhost) bindings() (list []Binding) {
	for _, x := range inOrder(v.exchanges) {
		for b := range x.outbound.all() {
			list = append(list, b.describe())
		}
	}
	return list
}
