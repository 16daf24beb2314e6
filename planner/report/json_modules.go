package report

import "github.com/slipway-dev/slipway/schemas"

// jsonModule is one module's part of planned_values.
type jsonModule struct {
	Address   schemas.ModulePath `json:"address,omitempty"`
	Resources []jsonPlanned      `json:"resources"`
	Children  []*jsonModule      `json:"child_modules,omitempty"`
}

type jsonModules map[schemas.ModulePath]*jsonModule

// at returns a module, which it adds below its parent if need be.
func (all jsonModules) at(path schemas.ModulePath) *jsonModule {
	if all[path] == nil {
		all[path] = &jsonModule{Address: path, Resources: []jsonPlanned{}}
		if calls := path.Calls(); len(calls) > 0 {
			parent := all.at(calls[len(calls)-1].Module)
			parent.Children = append(parent.Children, all[path])
		}
	}
	return all[path]
}
