package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A group holds one RMID. A control group has no parent.
type group struct {
	parent  *group
	created time.Time
	removed bool
	threads map[int]bool
}

func (g *group) control() *group {
	if g.parent != nil {
		return g.parent
	}
	return g
}

// kernel keeps resctrl's rules. Like the real one, it has one lock for everything.
type kernel struct {
	sync.Mutex
	rmids     int
	limboFor  time.Duration
	anyThread bool

	root    *group
	groups  map[*group]bool
	groupOf map[int]*group
	limbo   []time.Time
	status  string
}

func (k *kernel) create(parent *group) (*group, syscall.Errno) {
	for len(k.limbo) > 0 && time.Since(k.limbo[0]) >= k.limboFor {
		k.limbo = k.limbo[1:]
	}
	if len(k.groups)+len(k.limbo) >= k.rmids {
		k.status = "Out of RMIDs"
		if len(k.limbo) > 0 {
			return nil, syscall.EBUSY
		}
		return nil, syscall.ENOSPC
	}
	g := &group{parent: parent, created: time.Now(), threads: map[int]bool{}}
	k.groups[g], k.status = true, "ok"
	return g, 0
}

func (k *kernel) remove(g *group) {
	heir := g.parent
	if heir == nil {
		heir = k.root
		for child := range k.groups {
			if child.parent == g {
				k.remove(child)
			}
		}
	}
	for thread := range g.threads {
		k.place(thread, heir)
	}
	g.removed = true
	delete(k.groups, g)
	k.limbo = append(k.limbo, time.Now())
}

func (k *kernel) place(thread int, g *group) {
	if old := k.groupOf[thread]; old != nil {
		delete(old.threads, thread)
	}
	k.groupOf[thread], g.threads[thread] = g, true
}

func (k *kernel) move(text string, writer int, g *group) syscall.Errno {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 0, 32)
	if err != nil || id < 0 {
		k.status = "Task list parsing error pid " + strings.TrimSpace(text)
		return syscall.EINVAL
	}
	thread := int(id)
	if thread == 0 {
		thread = writer
	}
	k.followThreads()
	if k.anyThread && k.groupOf[thread] == nil {
		k.place(thread, k.root)
	}
	switch from := k.groupOf[thread]; {
	case from == nil:
		k.status = fmt.Sprintf("No task %d", thread)
		return syscall.ESRCH
	case g.parent != nil && from.control() != g.parent:
		k.status = "Can't move task to different control group"
		return syscall.EINVAL
	}
	k.place(thread, g)
	k.status = "ok"
	return 0
}

func (k *kernel) tasks(g *group) string {
	k.followThreads()
	members := []*group{g}
	if g.parent == nil {
		for child := range k.groups {
			if child.parent == g {
				members = append(members, child)
			}
		}
	}
	var list strings.Builder
	for _, member := range members {
		for thread := range member.threads {
			fmt.Fprintln(&list, thread)
		}
	}
	return list.String()
}

// followThreads forgets threads that have exited, and puts new ones in their creator's group.
func (k *kernel) followThreads() {
	if k.anyThread {
		return
	}
	creators := readCreators()
	for thread, g := range k.groupOf {
		if _, alive := creators[thread]; !alive {
			delete(g.threads, thread)
			delete(k.groupOf, thread)
		}
	}
	var inherit func(thread int) *group
	inherit = func(thread int) *group {
		creator, alive := creators[thread]
		if !alive {
			return k.root
		}
		if k.groupOf[thread] == nil {
			k.place(thread, inherit(creator))
		}
		return k.groupOf[thread]
	}
	for thread := range creators {
		inherit(thread)
	}
}

// readCreators maps each process to its parent, and each other thread to its process.
func readCreators() map[int]int {
	creators := map[int]int{}
	folders, _ := filepath.Glob("/proc/[0-9]*/task/*")
	for _, folder := range folders {
		var process, thread, parent int
		if _, err := fmt.Sscanf(folder, "/proc/%d/task/%d", &process, &thread); err != nil {
			continue
		}
		if thread != process {
			creators[thread] = process
		} else if stat, err := os.ReadFile(folder + "/stat"); err == nil {
			var state string
			afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
			if _, err := fmt.Sscan(afterName, &state, &parent); err == nil {
				creators[thread] = parent
			}
		}
	}
	return creators
}
