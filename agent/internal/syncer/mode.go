package syncer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/poolsync/poolsync/agent/internal/facts"
	"github.com/poolsync/poolsync/agent/state"
)

// ErrStockRunning refuses direct mode: two controllers would fight over the nodes.
var ErrStockRunning = errors.New("direct mode cannot run beside the stock machine-config-controller")

// ChooseMode settles the mode from the one asked for, the stored one, and the
// sign that the stock controller runs, if there is one. A stored mode changes
// only when another is asked for by name.
func ChooseMode(asked, stored state.Mode, stockSign string) (state.Mode, error) {
	mode := asked
	switch {
	case mode != state.Auto && mode != "":
	case stored != "":
		mode = stored
	case stockSign == "":
		mode = state.Direct
	default:
		mode = state.Alongside
	}
	if mode == state.Direct && stockSign != "" {
		return mode, fmt.Errorf("%w (%s): use --mode alongside, or switch that controller off", ErrStockRunning, stockSign)
	}
	return mode, nil
}

// checkBase keeps the embedded templates, which no real node can boot from, off a real cluster.
func (p *pass) checkBase() error {
	switch {
	case p.mode != state.Direct || p.Templates != nil:
		return nil
	case slices.ContainsFunc(p.inventory.All(), facts.StockBase):
		return errors.New("direct mode over the stock controller's base MachineConfigs needs --templates: " +
			"pass /etc/mcc/templates from this release's machine-config-operator image")
	case p.state.OwnTemplates:
		return errors.New("this cluster's base came from --templates: pass the same templates again")
	}
	return nil
}
