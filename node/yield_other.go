//go:build !linux

package node

func yieldCore() {}
