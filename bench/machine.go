package main

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/node/disk"
)

// A machine is what moving and storing bytes costs here with no broker at all. Times are in seconds.
type machine struct {
	loopbackCPU, encryptedCPU float64 // For a byte, at both ends together.
	syncedCPU, syncedTime     float64 // For a byte on each of the nodes, which write at once.
	hop, sync                 float64 // Of one small message, when all is idle.
}

const (
	probeBlock   = 1 << 20
	probeBlocks  = 1024
	probeFile    = 64 // Blocks. As in the log, they are written over.
	probeSamples = 101
	probePause   = 5 * time.Millisecond
)

func measureMachine(l *lab.Lab) (m machine, err error) {
	var errs [5]error
	m.loopbackCPU, errs[0] = streamCost(false)
	m.encryptedCPU, errs[1] = streamCost(true)
	m.hop, errs[2] = hopTime()
	paths := make([]string, l.Nodes)
	for i := range paths {
		paths[i] = l.Path(fmt.Sprint("probe", i))
		if err := disk.WriteFile(disk.OS{}, paths[i], nil); err != nil {
			return m, err
		}
	}
	if err := writeTogether(paths, 1); err != nil {
		return m, err
	}
	m.syncedCPU, m.syncedTime, errs[3] = costOfAByte(func() error { return writeTogether(paths, probeBlocks/probeFile) })
	errs[4] = appendTo(paths[0], func(a disk.Appender) (err error) {
		m.sync, err = medianTime(func() error { return a.Append(randomBlock[:os.Getpagesize()]) })
		return err
	})
	return m, errors.Join(errs[:]...)
}

var randomBlock = func() []byte {
	block := make([]byte, probeBlock)
	_, _ = rand.Read(block) // It never fails.
	return block
}()

// appendTo writes as the log does while consumers keep up.
func appendTo(path string, write func(disk.Appender) error) error {
	appender, err := disk.OS{}.Append(path, 0, disk.Uncached)
	if err != nil {
		return err
	}
	return errors.Join(write(appender), appender.Close())
}

func writeTogether(paths []string, passes int) error {
	fill := func(a disk.Appender) (err error) {
		for i := 0; i < probeFile && err == nil; i++ {
			err = a.Append(randomBlock)
		}
		return err
	}
	var writers errgroup.Group
	for _, path := range paths {
		writers.Go(func() (err error) {
			for i := 0; i < passes && err == nil; i++ {
				err = appendTo(path, fill)
			}
			return err
		})
	}
	return writers.Wait()
}

func streamCost(encrypted bool) (cpu float64, err error) {
	near, far, err := socketPair()
	if err != nil {
		return 0, err
	}
	defer near.Close() //nolint:errcheck // It is scrap.
	defer far.Close()  //nolint:errcheck // It is scrap.
	if encrypted {
		certificate, trusted := lab.Certificate(), x509.NewCertPool()
		trusted.AddCert(certificate.Leaf)
		near = tls.Client(near, &tls.Config{RootCAs: trusted, ServerName: "127.0.0.1", DynamicRecordSizingDisabled: true})
		far = tls.Server(far, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	cpu, _, err = costOfAByte(func() error {
		var ends errgroup.Group
		ends.Go(func() error { return times(probeBlocks, func() (int, error) { return near.Write(randomBlock) }) })
		into := make([]byte, probeBlock)
		ends.Go(func() error { return times(probeBlocks, func() (int, error) { return io.ReadFull(far, into) }) })
		return ends.Wait()
	})
	return cpu, err
}

func hopTime() (float64, error) {
	near, far, err := socketPair()
	if err != nil {
		return 0, err
	}
	defer near.Close() //nolint:errcheck // It ends the echo.
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) // Without splicing.
		_ = far.Close()
	}()
	ping := make([]byte, 1)
	both, err := medianTime(func() error {
		_, sent := near.Write(ping)
		_, received := near.Read(ping)
		return errors.Join(sent, received)
	})
	return both / 2, err
}

func socketPair() (near, far net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close() //nolint:errcheck // It has done its job.
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	return near, far, err
}

func times(count int, move func() (int, error)) (err error) {
	for i := 0; i < count && err == nil; i++ {
		_, err = move()
	}
	return err
}

// costOfAByte times work that handles probeBlocks blocks.
func costOfAByte(work func() error) (cpu, wall float64, err error) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before, began := used(), time.Now()
	err = work()
	return (used() - before).Seconds() / (probeBlocks * probeBlock), time.Since(began).Seconds() / (probeBlocks * probeBlock), err
}

// medianTime lets the machine fall idle before each try.
func medianTime(try func() error) (seconds float64, err error) {
	samples := make([]time.Duration, probeSamples)
	for i := 0; i < len(samples) && err == nil; i++ {
		time.Sleep(probePause)
		began := time.Now()
		err = try()
		samples[i] = time.Since(began)
	}
	slices.Sort(samples)
	return samples[len(samples)/2].Seconds(), err
}
