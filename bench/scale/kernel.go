package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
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

func resident(pid int, _ string) (float64, error) { return procField(pid, "status", "VmRSS:", kib) }

func peakResident(pid int, _ string) (float64, error) { return procField(pid, "status", "VmHWM:", kib) }

// restartPeak reads the resident memory, and has the kernel count its peak from there.
func restartPeak(pid int, folder string) (float64, error) {
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return 0, err
	}
	return resident(pid, folder)
}

func bytesWritten(pid int, _ string) (float64, error) { return procField(pid, "io", "write_bytes:", 1) }

func procField(pid int, file, name string, unit float64) (float64, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, file)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	words := strings.Fields(string(text))
	i := slices.Index(words, name)
	if i < 0 || i+1 == len(words) {
		return 0, fmt.Errorf("%s has no %s", path, name)
	}
	value, err := strconv.ParseFloat(words[i+1], 64)
	return value * unit, err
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
