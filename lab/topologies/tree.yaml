# Six gateways in a tree. b and c are only for transit, so they have no BFR-id.
version: 1
kind: lab
name: tree

gateways:
  - name: a
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.4.1/24}
      - {name: to-b, role: core, device: "tap:core0", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000a.00, hello: 1s}
    bier: {bfr-id: 4, prefix: 203.0.113.1, first-label: 1000, membership: &membership {joins: on-query}}
  - name: b
    ports:
      - {name: to-a, role: core, device: "tap:core0", mtu: 1600}
      - {name: to-c, role: core, device: "tap:core1", mtu: 1600}
      - {name: to-e, role: core, device: "tap:core2", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000b.00, hello: 1s}
    bier: {prefix: 203.0.113.2, first-label: 2000}
  - name: c
    ports:
      - {name: to-b, role: core, device: "tap:core0", mtu: 1600}
      - {name: to-d, role: core, device: "tap:core1", mtu: 1600}
      - {name: to-f, role: core, device: "tap:core2", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000c.00, hello: 1s}
    bier: {prefix: 203.0.113.3, first-label: 3000}
  - name: d
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}
      - {name: to-c, role: core, device: "tap:core0", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000d.00, hello: 1s}
    bier: {bfr-id: 1, prefix: 203.0.113.4, first-label: 4000, membership: *membership}
  - name: e
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.3.1/24}
      - {name: to-b, role: core, device: "tap:core0", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000e.00, hello: 1s}
    bier: {bfr-id: 3, prefix: 203.0.113.5, first-label: 5000, membership: *membership}
  - name: f
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}
      - {name: to-c, role: core, device: "tap:core0", mtu: 1600}
    isis: {net: 49.0001.0000.0000.000f.00, hello: 1s}
    bier: {bfr-id: 2, prefix: 203.0.113.6, first-label: 6000, membership: *membership}

hosts:
  - {name: sender, address: 198.18.4.2/24}
  - {name: viewer-d, address: 198.18.1.2/24}
  - {name: viewer-e, address: 198.18.3.2/24}
  - {name: idle, address: 198.18.2.2/24}

links:
  - [a.to-b, b.to-a]
  - [b.to-c, c.to-b]
  - [b.to-e, e.to-b]
  - [c.to-d, d.to-c]
  - [c.to-f, f.to-c]
  - [a.lan, sender]
  - [d.lan, viewer-d]
  - [e.lan, viewer-e]
  - [f.lan, idle]
