// Command fuse-resctrl mounts a stand-in for the kernel's resctrl, for machines that have none.
//
// It prints "mounted", then a line for each mkdir and rmdir, and unmounts when its input ends.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

func report(operation, name string, errno syscall.Errno) {
	outcome := map[syscall.Errno]string{0: "ok", syscall.ENOSPC: "ENOSPC", syscall.EBUSY: "EBUSY"}[errno]
	fmt.Println(operation, name, outcome)
}

func main() {
	k := &kernel{groups: map[*group]bool{}, groupOf: map[int]*group{}}
	flag.IntVar(&k.rmids, "rmids", 16, "RMIDs, the root's included")
	flag.DurationVar(&k.limboFor, "limbo", time.Second, "how long a freed RMID cannot be used")
	flag.BoolVar(&k.anyThread, "any-thread", false, "accept thread ids that do not exist")
	flag.Parse()
	k.root, _ = k.create(nil)

	root := &folder{kernel: k, group: k.root}
	// Every change comes through this mount, so the kernel's cache of names is never stale.
	cacheFor := time.Hour
	server, err := fs.Mount(flag.Arg(0), root, &fs.Options{
		MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true, Name: "resctrl-stand-in"},
		EntryTimeout: &cacheFor,
		AttrTimeout:  &cacheFor,
		OnAdd: func(ctx context.Context) {
			root.fill(ctx)
			root.fillInfo(ctx)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin)
	if server.Unmount() != nil {
		if err := syscall.Unmount(flag.Arg(0), syscall.MNT_DETACH); err != nil {
			log.Fatal(err)
		}
	}
}
