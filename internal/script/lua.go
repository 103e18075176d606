package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// maxDepth also stops a table that contains itself.
const maxDepth = 200

// runLua runs in a worker, and returns the script's result as JSON.
func runLua(r request) (json.RawMessage, error) {
	var object any
	if err := json.Unmarshal(r.Object, &object); err != nil {
		return nil, err
	}
	state := newState()
	defer state.Close()
	c := converter{state: state, lists: map[*lua.LTable]bool{}}
	parameters := state.NewTable()
	for name, value := range r.Parameters {
		parameters.RawSetString(name, lua.LString(value))
	}
	state.SetGlobal("actionParams", parameters)
	state.SetGlobal("obj", c.toLua(object))

	if err := state.DoString(r.Script); err != nil {
		var failure *lua.ApiError
		if errors.As(err, &failure) {
			failure.StackTrace = ""
		}
		return nil, err
	}
	result, err := c.fromLua(state.Get(-1), 0)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// newState returns an interpreter that can compute and tell the time, and nothing else.
func newState() *lua.LState {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	clock := state.NewTable()
	for _, name := range []string{"time", "date", "difftime"} {
		clock.RawSetString(name, state.GetField(state.GetGlobal("os"), name))
	}
	state.SetGlobal("os", clock)
	for _, name := range []string{"dofile", "loadfile", "module", "_printregs"} {
		state.SetGlobal(name, lua.LNil)
	}
	state.Register("print", func(*lua.LState) int { return 0 })
	state.Register("require", func(state *lua.LState) int {
		name := state.CheckString(1)
		if !slices.Contains([]string{"os", "string", "table", "math"}, name) {
			state.RaiseError("module %s is not available", name)
		}
		state.Push(state.GetGlobal(name))
		return 1
	})
	return state
}

// converter moves values between JSON and Lua.
type converter struct {
	state *lua.LState
	// lists remembers which tables were lists, since an empty table does not show it.
	lists map[*lua.LTable]bool
}

func (c converter) toLua(value any) lua.LValue {
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		table := c.state.CreateTable(len(value), 0)
		for _, item := range value {
			table.Append(c.toLua(item))
		}
		c.lists[table] = true
		return table
	case map[string]any:
		table := c.state.CreateTable(0, len(value))
		for name, field := range value {
			table.RawSetString(name, c.toLua(field))
		}
		return table
	}
	return lua.LNil
}

func (c converter) fromLua(value lua.LValue, depth int) (result any, err error) {
	switch value := value.(type) {
	case *lua.LNilType:
		return nil, nil
	case lua.LBool:
		return bool(value), nil
	case lua.LNumber:
		return float64(value), nil
	case lua.LString:
		return string(value), nil
	case *lua.LTable:
		if depth > maxDepth {
			return nil, fmt.Errorf("its result is nested more than %d deep", maxDepth)
		}
		list, fields := []any{}, map[string]any{}
		for key, item := value.Next(lua.LNil); key != lua.LNil; key, item = value.Next(key) {
			converted, err := c.fromLua(item, depth+1)
			if err != nil {
				return nil, err
			}
			list, fields[key.String()] = append(list, converted), converted
		}
		if value.Len() == len(list) && (len(list) > 0 || c.lists[value]) {
			return list, nil
		}
		return fields, nil
	}
	return nil, fmt.Errorf("its result holds a %s", value.Type())
}
