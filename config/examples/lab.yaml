# Two gateways back to back, with a host behind each: camera - left - right - screen.
version: 1
kind: lab
name: pair

gateways:
  - name: left
    ports:
      - &lan {name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}
      - &core {name: core, role: core, device: "tap:core0", address: 192.0.2.1/30, mtu: 1600}
    isis: {net: 49.0001.0000.0000.0001.00}
    bier: {bfr-id: 1, prefix: 203.0.113.1}
  - name: right
    ports:
      - {<<: *lan, address: 198.18.2.1/24}
      - {<<: *core, address: 192.0.2.2/30}
    isis: {net: 49.0001.0000.0000.0002.00}
    bier: {bfr-id: 2, prefix: 203.0.113.2}

hosts:
  - {name: camera, address: 198.18.1.2/24}
  - {name: screen, address: 198.18.2.2/24}

links:                          # each is one Ethernet segment
  - [camera, left.lan]
  - [left.core, right.core]
  - [right.lan, screen]
