package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

type folder struct {
	fs.Inode
	kernel *kernel
	// group is set if the folder is a group, and holder if it is a control group's mon_groups.
	group, holder *group
}

func (f *folder) Mkdir(ctx context.Context, name string, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	f.kernel.Lock()
	defer f.kernel.Unlock()
	if strings.Contains(name, "\n") {
		return nil, syscall.EINVAL
	}
	if name == "mon_groups" || (f.holder == nil && !f.IsRoot()) {
		return nil, syscall.EPERM
	}
	g, errno := f.kernel.create(f.holder)
	report("mkdir", name, errno)
	if errno != 0 {
		return nil, errno
	}
	child := &folder{kernel: f.kernel, group: g}
	inode := f.NewPersistentInode(ctx, child, fs.StableAttr{Mode: syscall.S_IFDIR})
	child.fill(ctx)
	return inode, 0
}

func (f *folder) Rmdir(_ context.Context, name string) syscall.Errno {
	f.kernel.Lock()
	defer f.kernel.Unlock()
	inode := f.GetChild(name)
	if inode == nil {
		return syscall.ENOENT
	}
	child, isFolder := inode.Operations().(*folder)
	if !isFolder || child.group == nil {
		return syscall.EPERM
	}
	f.kernel.remove(child.group)
	report("rmdir", name, 0)
	return 0
}

func (*folder) Unlink(context.Context, string) syscall.Errno { return syscall.EPERM }

func (f *folder) add(ctx context.Context, name string, child *folder) *folder {
	child.kernel = f.kernel
	f.AddChild(name, f.NewPersistentInode(ctx, child, fs.StableAttr{Mode: syscall.S_IFDIR}), false)
	return child
}

func (f *folder) addFile(ctx context.Context, name string, child *file) {
	child.kernel = f.kernel
	f.AddChild(name, f.NewPersistentInode(ctx, child, fs.StableAttr{Mode: syscall.S_IFREG}), false)
}

// fill gives a group its files. Occupancy is 4 KiB a thread and bandwidth a byte a microsecond, in each domain.
func (f *folder) fill(ctx context.Context) {
	g := f.group
	f.addFile(ctx, "tasks", &file{group: g, isTasks: true, content: func() string { return f.kernel.tasks(g) }})
	if g.parent == nil {
		f.add(ctx, "mon_groups", &folder{holder: g})
	}
	occupancy := func() string { return fmt.Sprintln(4096 * len(g.threads)) }
	bandwidth := func() string { return fmt.Sprintln(time.Since(g.created).Microseconds()) }
	data := f.add(ctx, "mon_data", &folder{})
	for _, name := range []string{"mon_L3_00", "mon_L3_01"} {
		domain := data.add(ctx, name, &folder{})
		domain.addFile(ctx, "llc_occupancy", &file{group: g, content: occupancy})
		domain.addFile(ctx, "mbm_total_bytes", &file{group: g, content: bandwidth})
		domain.addFile(ctx, "mbm_local_bytes", &file{group: g, content: bandwidth})
	}
}

func (f *folder) fillInfo(ctx context.Context) {
	line := func(text any) *file {
		return &file{group: f.group, content: func() string { return fmt.Sprintln(text) }}
	}
	info := f.add(ctx, "info", &folder{})
	info.addFile(ctx, "last_cmd_status", &file{group: f.group, content: func() string { return f.kernel.status + "\n" }})
	monitor := info.add(ctx, "L3_MON", &folder{})
	monitor.addFile(ctx, "num_rmids", line(f.kernel.rmids))
	monitor.addFile(ctx, "mon_features", line("llc_occupancy\nmbm_total_bytes\nmbm_local_bytes"))
}

// A file reports size 0, as the kernel's do.
type file struct {
	fs.Inode
	kernel  *kernel
	group   *group
	isTasks bool
	content func() string
}

// A reading is what one open file saw at its first read.
type reading struct{ text string }

func (f *file) Open(_ context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if flags&syscall.O_ACCMODE != syscall.O_RDONLY && !f.isTasks {
		return nil, 0, syscall.EACCES
	}
	return &reading{}, fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH, 0
}

func (f *file) Read(_ context.Context, handle fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	f.kernel.Lock()
	defer f.kernel.Unlock()
	if f.group.removed {
		return nil, syscall.ENODEV
	}
	seen := handle.(*reading)
	if offset == 0 {
		seen.text = f.content()
	}
	return fuse.ReadResultData(into[:copy(into, seen.text[min(int(offset), len(seen.text)):])]), 0
}

func (f *file) Write(ctx context.Context, _ fs.FileHandle, data []byte, _ int64) (uint32, syscall.Errno) {
	f.kernel.Lock()
	defer f.kernel.Unlock()
	if f.group.removed {
		return 0, syscall.ENODEV
	}
	caller, _ := fuse.FromContext(ctx)
	return uint32(len(data)), f.kernel.move(string(data), int(caller.Pid), f.group)
}

// Setattr lets truncation pass, to no effect.
func (*file) Setattr(context.Context, fs.FileHandle, *fuse.SetAttrIn, *fuse.AttrOut) syscall.Errno {
	return 0
}
