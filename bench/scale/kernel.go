package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/internal/lab"
)

// A gauge reads one of the kernel's counts for a node.
type gauge func(pid int, dataFolder string) (float64, error)

// readings has a gauge's value for each node.
type readings []float64

func (c *cluster) read(g gauge) (values readings, err error) {
	for _, p := range c.Processes {
		value, err := g(p.PID(), c.lab.Path(p.Name()))
		if err != nil {
			return nil, fmt.Errorf("measure %s: %w", p.Name(), err)
		}
		values = append(values, value)
	}
	return values, nil
}

func (c *cluster) highest(g gauge) (float64, error) {
	return c.growth(g, make(readings, len(c.Processes)))
}

// growth returns the most that a gauge has gained on any node.
func (c *cluster) growth(g gauge, before readings) (float64, error) {
	now, err := c.read(g)
	if err != nil {
		return 0, err
	}
	for i := range now {
		now[i] -= before[i]
	}
	return slices.Max(now), nil
}

func resident(pid int, _ string) (float64, error) {
	status, err := statusOf(pid)
	return float64(status.VmRSS), err
}

func peakResident(pid int, _ string) (float64, error) {
	status, err := statusOf(pid)
	return float64(status.VmHWM), err
}

func statusOf(pid int) (status procfs.ProcStatus, err error) {
	process, err := procfs.NewProc(pid)
	if err == nil {
		status, err = process.NewStatus()
	}
	if err == nil && status.VmHWM == 0 {
		err = errors.New("it has no memory, so it has exited")
	}
	return status, err
}

// processWrites counts all of a large folio of the page cache each time that any of it changes, so it can be far too high.
func processWrites(pid int, _ string) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	counts, err := process.IO()
	return float64(counts.WriteBytes), err
}

// deviceWrites gives a node's share of the count of the disk that they all use. It has the file system's own writes, and other programs'.
func deviceWrites(_ int, folder string) (float64, error) {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return 0, err
	}
	device := uint64(stat.Dev) //nolint:unconvert // Its type depends on the system.
	text, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(device), unix.Minor(device)))
	if err != nil {
		return 0, err
	}
	var other, sectors float64
	_, err = fmt.Sscan(string(text), &other, &other, &other, &other, &other, &other, &sectors)
	return 512 * sectors / lab.Nodes, err
}

// cpuSeconds adds up the scheduler's counts for each thread, which are finer than the clock ticks of the process's own.
func cpuSeconds(pid int, _ string) (total float64, err error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if err != nil || len(threads) == 0 {
		return 0, errors.Join(err, errors.New("the kernel has no schedstat for it"))
	}
	for _, path := range threads {
		text, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		var nanoseconds float64
		if _, err := fmt.Sscan(string(text), &nanoseconds); err != nil {
			return 0, err
		}
		total += nanoseconds / 1e9
	}
	return total, nil
}

// diskUse counts allocated blocks, as du does.
func diskUse(_ int, folder string) (total float64, err error) {
	err = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		} else if !errors.Is(err, fs.ErrNotExist) { // The node may have just deleted it.
			return err
		}
		return nil
	})
	return total, err
}
