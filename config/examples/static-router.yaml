# An ingress with no IS-IS: its tables are written here.
version: 1
kind: gateway
name: head

ports:
  - {name: feed, role: access, device: "tap:feed0", address: 198.18.20.1/24}
  # Neighbours name this port's MAC in their own tables, so it is fixed.
  - {name: trunk, role: core, device: "tap:trunk0", mac: "02:00:00:00:20:01", mtu: 1600}

bier:
  bfr-id: 20
  first-label: 2000             # what neighbours put on the packets that they send here
  static:
    neighbors:                  # the way to each BFR-id
      - {port: trunk, mac: "02:00:00:00:30:01", first-label: 3000, bfr-ids: [30-39]}
      - {port: trunk, mac: "02:00:00:00:40:01", first-label: 4000, bfr-ids: [40, 42]}
    flows:                      # who gets each group
      - {group: 239.20.0.1-239.20.0.8, bfr-ids: [30-32, 40]}
      - {group: 232.20.0.1, source: 198.18.20.2, bfr-ids: 42}
