# One gateway and no fabric: it forwards between three VLANs of one NIC.
version: 1
kind: gateway
name: campus

ports:
  - name: encoders
    role: access
    device: &nic pci:0000:3b:00.0
    vlan: 10
    address: 198.18.30.1/24
  - name: desks
    role: access
    device: *nic
    vlan: 20
    address: 198.18.32.1/22
    limits: {groups: 256, new-per-second: 50}
    querier: {interval: 30s, response: 5s}
  # With no address and no `sources`, nothing that is sent on this VLAN is forwarded.
  - name: screens
    role: access
    device: *nic
    vlan: 30
    members:
      - 239.30.0.1
      - {group: 232.30.0.0/29, source: 198.18.30.2}
