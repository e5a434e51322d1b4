# Tenant acme has a VPC in each region, and may send into globex's.
version: 1
kind: network
gateways:
  - {name: mgw1, address: 192.0.2.1}
  - {name: mgw2, address: 192.0.2.2}
  - {name: mgw3, address: 192.0.2.3}
  - {name: mgw4, address: 192.0.2.4}
  - {name: xgw1, address: 203.0.113.1}
  - {name: xgw2, address: 203.0.113.2}
  - {name: xgw3, address: 203.0.113.3}
regions:
  - {name: north, gateways: xgw1}
  - {name: south, gateways: xgw2}
  - {name: west, gateways: xgw3}
vpcs:
  - {name: vpc1, tenant: acme, vni: 101, region: north, gateways: mgw1, vteps: 198.51.100.128/25}
  - {name: vpc2, tenant: acme, vni: 102, region: south, gateways: mgw2, vteps: 198.18.2.0/24}
  - {name: vpc3, tenant: acme, vni: 103, region: west, gateways: mgw3, vteps: 198.18.3.0/24}
  - {name: vpc4, tenant: globex, accept-from: acme, vni: 104, region: north, gateways: mgw4, vteps: 198.18.4.0/24}
requests:
  - {name: prices, groups: 239.1.1.1, from: vpc1, to: [vpc2, vpc3, vpc4], rate-limit: 10kpps}
