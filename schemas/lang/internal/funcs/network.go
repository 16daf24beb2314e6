package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func whole(v cty.Value) (*big.Int, error) {
	if !v.AsBigFloat().IsInt() {
		return nil, errors.New("a whole number is required")
	}
	n, _ := v.AsBigFloat().Int(nil)
	return n, nil
}

// extension reads how many bits to add to a prefix.
func extension(network *net.IPNet, v cty.Value) (int, error) {
	ones, bits := network.Mask.Size()
	n, err := whole(v)
	if err != nil || n.Sign() < 0 || n.Cmp(big.NewInt(int64(bits-ones))) > 0 {
		return 0, fmt.Errorf("%s can be extended by 0 to %d bits", network, bits-ones)
	}
	return int(n.Int64()), nil
}

var cidrHost = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	_, network, errPrefix := net.ParseCIDR(args[0].AsString())
	n, errNumber := whole(args[1])
	if err := errors.Join(errPrefix, errNumber); err != nil {
		return cty.NilVal, err
	}
	ip, err := cidr.HostBig(network, n)
	return cty.StringVal(ip.String()), err
}, param("prefix", cty.String), param("hostnum", cty.Number))

func cidrNetmask(prefix string) (string, error) {
	_, network, err := net.ParseCIDR(prefix)
	if err != nil {
		return "", err
	}
	if len(network.Mask) != net.IPv4len {
		return "", errors.New("only an IPv4 range has a netmask")
	}
	return net.IP(network.Mask).String(), nil
}

var cidrSubnet = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	_, network, err := net.ParseCIDR(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	bits, errBits := extension(network, args[1])
	n, errNumber := whole(args[2])
	if err := errors.Join(errBits, errNumber); err != nil {
		return cty.NilVal, err
	}
	if n.Sign() < 0 {
		return cty.NilVal, errors.New("a subnet's number cannot be negative")
	}
	subnet, err := cidr.SubnetBig(network, bits, n)
	return cty.StringVal(subnet.String()), err
}, param("prefix", cty.String), param("newbits", cty.Number), param("netnum", cty.Number))

var cidrSubnets = function.New(&function.Spec{
	Params:   []function.Parameter{param("prefix", cty.String)},
	VarParam: new(param("newbits", cty.Number)),
	Type:     function.StaticReturnType(cty.List(cty.String)),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		_, network, err := net.ParseCIDR(args[0].AsString())
		if err != nil || len(args) == 1 {
			return cty.ListValEmpty(cty.String), err
		}
		ones, width := network.Mask.Size()
		var subnets []cty.Value
		used := new(big.Int) // addresses from the start of the range
		for _, arg := range args[1:] {
			bits, err := extension(network, arg)
			if err != nil {
				return cty.NilVal, err
			}
			size := new(big.Int).Lsh(big.NewInt(1), uint(width-ones-bits))
			n := new(big.Int).Add(used, size)
			n.Sub(n, big.NewInt(1)).Div(n, size)
			subnet, err := cidr.SubnetBig(network, bits, new(big.Int).Set(n))
			if err != nil {
				return cty.NilVal, fmt.Errorf("%s has no room left for a /%d", network, ones+bits)
			}
			subnets = append(subnets, cty.StringVal(subnet.String()))
			used.Mul(n.Add(n, big.NewInt(1)), size)
		}
		return cty.ListVal(subnets), nil
	},
})
