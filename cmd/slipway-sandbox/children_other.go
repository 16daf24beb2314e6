//go:build !linux

package main

import "syscall"

// Only Linux can tie a child's life to its parent's, or hand orphans to an ancestor.

func dieWithParent() *syscall.SysProcAttr { return nil }

func adoptOrphans() (end func()) { return func() {} }
