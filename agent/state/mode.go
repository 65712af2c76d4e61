package state

import (
	"errors"
	"fmt"
)

// Mode says how much of the work is poolsync's.
type Mode string

// The modes. Auto is only ever asked for, never stored.
const (
	Auto      Mode = "auto"
	Direct    Mode = "direct"
	Alongside Mode = "alongside"
	Guard     Mode = "guard"
	Observe   Mode = "observe"
)

// BesideStock says that the stock controller renders and drains. Otherwise poolsync does.
func (m Mode) BesideStock() bool { return m != Direct }

// AppliesGit says that poolsync writes the declarations. Otherwise another tool does.
func (m Mode) AppliesGit() bool { return m != Guard && m != Observe }

// Rolls says that poolsync holds pools and rolls them. Otherwise it writes only to its own namespace.
func (m Mode) Rolls() bool { return m != Observe }

// ErrStockRunning refuses direct mode: two controllers would fight over the nodes.
var ErrStockRunning = errors.New("direct mode cannot run beside the stock machine-config-controller")

// ChooseMode settles the mode from the one asked for, the stored one, and the
// sign that the stock controller runs, if there is one. A stored mode changes
// only when another is asked for by name.
func ChooseMode(asked, stored Mode, stockSign string) (Mode, error) {
	mode := asked
	switch {
	case mode != Auto && mode != "":
	case stored != "":
		mode = stored
	case stockSign == "":
		mode = Direct
	default:
		mode = Alongside
	}
	if mode == Direct && stockSign != "" {
		return mode, fmt.Errorf("%w (%s): use --mode alongside, or switch that controller off", ErrStockRunning, stockSign)
	}
	return mode, nil
}

// Holds says that the mode is known, and keeps the stock controller back by pausing pools.
func (m Mode) Holds() bool { return m == Alongside || m == Guard }
