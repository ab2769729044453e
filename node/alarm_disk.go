package node

import "fmt"

const (
	// inFlightBytes is the disk that it takes to store what five nodes have accepted, and then consumers' settlements.
	inFlightBytes = 256 << 20
	// The default limit grows by one part in so many of the log, since compaction and a catch-up take more as that grows.
	// A share of the disk would stop a laptop that has gigabytes free, and has stored nothing.
	reserveDivisor = 20
)

// defaultDiskFreeLimit has room for what is in flight, the next segment, and the file that compaction is writing.
func defaultDiskFreeLimit(segmentBytes, logBytes int64) int64 {
	return inFlightBytes + 2*segmentBytes + logBytes/reserveDivisor
}

func (n *Node) checkDisk() error {
	free, total, err := n.config.Folder.Files().Space(n.config.Folder.Dir())
	if err != nil {
		return fmt.Errorf("measure the free space of %s: %w", n.config.Folder.Dir(), err)
	}
	limit, low := n.config.DiskFreeLimit, n.alarm.lowDisk.Load()
	snapshot := n.storage.snapshots.Size() // The next is written beside it.
	// The log's size is asked for only if it can matter.
	if limit == 0 && (low || free < snapshot+defaultDiskFreeLimit(n.config.SegmentBytes, total-free)) {
		limit = snapshot + defaultDiskFreeLimit(n.config.SegmentBytes, n.storage.log.Size())
	}
	switch {
	case !low && free < limit:
		n.alarm.lowDisk.Store(true)
		n.logger.Warn("the disk is nearly full, so publishers are held", "free_bytes", free, "disk_free_limit", limit,
			"largest_queues", nameQueues("", n.largestQueues().Overall, true))
	case low && free-limit > limit/10: // With a margin, or it would come and go with each file.
		n.alarm.lowDisk.Store(false)
		n.logger.Info("the disk has room again", "free_bytes", free)
	}
	return nil
}
