# Four VPCs in three regions, on one flat underlay. The network has no request yet, so each VPC
# keeps its multicast to itself.
version: 1
kind: lab
name: cloud

controller: {name: ctl}

network:
  gateways:
    - {name: mgw1, address: 198.51.100.11}
    - {name: mgw2, address: 198.51.100.12}
    - {name: mgw3, address: 198.51.100.13}
    - {name: mgw4, address: 198.51.100.14}
    - {name: xgw1, address: 198.51.100.21}
    - {name: xgw2, address: 198.51.100.22}
    - {name: xgw3, address: 198.51.100.23}
  regions:
    - {name: north, gateways: xgw1}
    - {name: south, gateways: xgw2}
    - {name: west, gateways: xgw3}
  vpcs:
    - {name: vpc1, tenant: acme, region: north, vni: 101, gateways: mgw1, vteps: 198.51.100.128/28}
    - {name: vpc2, tenant: acme, region: south, vni: 102, gateways: mgw2, vteps: 198.51.100.144/28}
    - {name: vpc3, tenant: acme, region: west, vni: 103, gateways: mgw3, vteps: 198.51.100.160/28}
    - {name: vpc4, tenant: globex, region: north, vni: 104, gateways: mgw4, vteps: 198.51.100.176/28,
       accept-from: acme, members: {vtep: 198.51.100.177, group: 239.1.1.1}}

gateways:
  - {name: mgw1, ports: [{<<: &uplink {name: uplink, role: underlay, device: "interface:up0", mtu: 1600},
                          address: 198.51.100.11/24}]}
  - {name: mgw2, ports: [{<<: *uplink, address: 198.51.100.12/24}]}
  - {name: mgw3, ports: [{<<: *uplink, address: 198.51.100.13/24}]}
  - {name: mgw4, ports: [{<<: *uplink, address: 198.51.100.14/24}]}
  - {name: xgw1, ports: [{<<: *uplink, address: 198.51.100.21/24}]}
  - {name: xgw2, ports: [{<<: *uplink, address: 198.51.100.22/24}]}
  - {name: xgw3, ports: [{<<: *uplink, address: 198.51.100.23/24}]}

hosts:
  - {name: vm1, address: 198.51.100.129/24, vpc: {name: vpc1, address: 198.18.1.1/24}}
  - {name: vm2, address: 198.51.100.130/24, vpc: {name: vpc1, address: 198.18.1.2/24}}
  - {name: vm3, address: 198.51.100.131/24, vpc: {name: vpc1, address: 198.18.1.3/24}}
  - {name: vm4, address: 198.51.100.145/24, vpc: {name: vpc2, address: 198.18.2.4/24}}
  - {name: vm5, address: 198.51.100.161/24, vpc: {name: vpc3, address: 198.18.3.5/24}}
  - {name: vm6, address: 198.51.100.162/24, vpc: {name: vpc3, address: 198.18.3.6/24}}
  - {name: vm7, address: 198.51.100.177/24, vpc: {name: vpc4, address: 198.18.4.7/24}}

links:
  - [mgw1.uplink, mgw2.uplink, mgw3.uplink, mgw4.uplink, xgw1.uplink, xgw2.uplink, xgw3.uplink,
     vm1, vm2, vm3, vm4, vm5, vm6, vm7]
