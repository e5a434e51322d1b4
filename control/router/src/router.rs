//! Passes events between the engines, and turns their state into tables.

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use fanwire_config::{Gateway, Joins};
use fanwire_isis::{self as isis, Entry, EntryKind, Isis, SystemId};
use fanwire_listeners as listeners;
use fanwire_packet::ethernet::{self, Ethernet};
use fanwire_packet::ipv4::Ipv4Header;
use fanwire_packet::{BitStringLength, Channel, DropReason, MacAddr, PortId, is_link_local_group};
use fanwire_pipeline::{
    Bift, CounterIndex, DeviceId, Receivers, Recorder, Role, Subject, Tables, Traffic,
};

use crate::fabric::{self, RemoteJoins};
use crate::flows::Flows;
use crate::interest::Interest;
use crate::membership::Membership;
use crate::sources::{Kept, Sources};
use crate::{Output, ReadCounter, host, layout};

/// Two, because jitter can be seen on the wire, and the flow table's seed should stay secret.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seeds {
    pub jitter: u64,
    pub flow_table: u64,
}

pub struct Router {
    pub(crate) config: Gateway,
    /// As last published, or as about to be if `tables_changed`. `flows` has the working flow table.
    pub(crate) tables: Tables,
    tables_changed: bool,
    pub(crate) isis: Option<Isis>,
    pub(crate) membership: Membership,
    pub(crate) interest: Interest,
    pub(crate) sources: Sources,
    joins: RemoteJoins,
    pub(crate) flows: Flows,
    /// Entries to work out again. That for any source stands for all of its group's.
    stale: BTreeSet<Channel>,
    /// Groups whose joins and leaves are to be worked out again.
    unanswered: BTreeSet<IpAddr>,
    outputs: VecDeque<Output>,
}

impl Router {
    /// `device_mac` gives the address that a device came with.
    pub fn new(
        config: Gateway,
        device_mac: impl Fn(DeviceId) -> MacAddr,
        seeds: Seeds,
        now: Instant,
    ) -> Self {
        let bier = config.bier.as_ref();
        let timing = bier.map(|bier| bier.membership).unwrap_or_default();
        let ports = layout::ports(&config, device_mac);
        let neighbors = fabric::static_neighbors(&config);
        let bift = bier.map(|bier| Bift::new(fabric::bift_settings(bier), &neighbors, &ports));
        let joins = bier
            .and_then(|it| Some(RemoteJoins::from_static(it.static_table.as_ref()?, it.bfr_id)));
        let joins = joins.unwrap_or_default();
        let interest = Interest::new(&config, now);
        let isis = fabric::start_isis(&config, seeds.jitter, now);
        let flows = Flows::new(seeds.flow_table);
        let announcements = ports.iter().flat_map(|(id, port)| {
            host::announcements(port).map(move |frame| Output::Send(id, frame))
        });
        let mut router = Self {
            outputs: announcements.collect(),
            tables: Tables {
                ports: Arc::new(ports),
                bift: bift.map(Arc::new),
                flows: flows.table.clone(),
                keeps_first_packets: isis.is_some() && timing.joins == Joins::OnQuery,
            },
            tables_changed: false,
            membership: Membership::new(&timing, interest.ports.len(), now),
            sources: Sources::new(&config, timing.source_timeout, now),
            stale: interest.groups().map(Channel::any_source).chain(joins.channels()).collect(),
            unanswered: interest.groups().collect(),
            isis,
            interest,
            joins,
            flows,
            config,
        };
        router.advance(now, &|_| Traffic::default());
        router
    }

    /// The latest snapshot.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Takes what a worker handed over. Call [`Self::advance`] after a batch of these.
    pub fn handle_frame(&mut self, now: Instant, port: PortId, subject: Subject, frame: &[u8]) {
        if let Err(reason) = self.dispatch(now, port, subject, frame) {
            self.outputs.push_back(Output::Drop(port, reason));
        }
    }

    /// Runs the timers that are due, and publishes all that has changed in one snapshot.
    pub fn advance(&mut self, now: Instant, counters: ReadCounter) {
        self.sweep_sources(now, counters);
        self.interest.querier.handle_timeout(now);
        self.poll_querier();
        self.poll_isis();
        let unanswered = std::mem::take(&mut self.unanswered);
        if let Some(isis) = &mut self.isis {
            for group in unanswered {
                self.membership.answer(now, isis, &self.interest, group);
            }
            self.membership.handle_timeout(now, isis, &mut self.interest);
            isis.handle_timeout(now);
        }
        self.poll_querier();
        self.poll_isis();
        for channel in std::mem::take(&mut self.stale) {
            self.rebuild(channel, counters);
        }
        self.publish();
    }

    pub fn next_deadline(&self, now: Instant) -> Option<Instant> {
        let deadlines = [
            self.unanswered.first().map(|_| now),
            self.isis.as_ref().map(Isis::next_deadline),
            self.interest.querier.next_deadline(),
            self.membership.next_deadline(now),
            self.sources.next_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Outputs are to be carried out in order.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// `reading` is where the counter has come to rest.
    pub fn reuse_counter(&mut self, counter: CounterIndex, reading: Traffic) {
        self.flows.reuse(counter, reading);
    }

    fn dispatch(
        &mut self,
        now: Instant,
        port: PortId,
        subject: Subject,
        frame: &[u8],
    ) -> Result<(), DropReason> {
        if let Subject::NewSource { keep, forwarded } = subject {
            let kept =
                keep.then(|| Kept { packet: frame.to_vec(), sent_to: Vec::new(), forwarded });
            return self.add_source(now, port, Ipv4Header::parse(frame)?, kept);
        }
        let ethernet = Ethernet::parse(frame)?;
        let payload = &frame[ethernet.header_len..];
        match subject {
            Subject::Isis => {
                let isis = self.isis.as_mut().ok_or(DropReason::UnsupportedProtocol)?;
                let pdu =
                    payload.strip_prefix(&ethernet::OSI_LLC).ok_or(DropReason::IsisMalformed)?;
                isis.handle_pdu(now, port, ethernet.source, pdu)
            }
            Subject::Igmp => self.interest.querier.handle_packet(now, port, payload),
            _ => {
                let answer = host::answer(&self.tables.ports[port], &ethernet, payload)?;
                self.outputs.push_back(Output::Send(port, answer));
                Ok(())
            }
        }
    }

    fn add_source(
        &mut self,
        now: Instant,
        port: PortId,
        header: &Ipv4Header,
        kept: Option<Kept>,
    ) -> Result<(), DropReason> {
        let channel = Channel::from_source(header.source(), header.destination());
        let packet = Traffic { packets: 1, bytes: header.total_len() as u64 };
        if let Some(known) = self.sources.active.get_mut(&channel) {
            if known.reported.packets > 0 {
                known.reported = known.reported + packet;
            }
            // A later packet has come, so neither it nor the first waits for anyone.
            let unwanted =
                [known.kept.take(), kept].into_iter().flatten().filter(|it| !it.forwarded);
            self.outputs.extend(unwanted.map(|_| Output::Drop(port, DropReason::NoListeners)));
            return Ok(());
        }
        // A join for this very source has given it a counter already.
        let is_counted = self.tables.flows.get(&channel.into()).is_some();
        self.sources.add(
            now,
            port,
            channel,
            if is_counted { Traffic::default() } else { packet },
            kept,
        )?;
        self.source_changed(now, channel);
        Ok(())
    }

    fn sweep_sources(&mut self, now: Instant, counters: ReadCounter) {
        let swept =
            self.sources.sweep(now, |channel| self.flows.traffic(channel, counters).packets);
        let drops =
            swept.unwanted.into_iter().map(|port| Output::Drop(port, DropReason::NoListeners));
        self.outputs.extend(drops);
        for channel in swept.silent {
            self.source_changed(now, channel);
        }
    }

    fn source_changed(&mut self, now: Instant, channel: Channel) {
        self.stale.insert(channel);
        if let Some(isis) = &mut self.isis {
            let is_ingress = self.sources.has_any_for(channel.group);
            self.membership.set_query(now, isis, channel.group, is_ingress);
        }
    }

    fn poll_querier(&mut self) {
        while let Some(action) = self.interest.querier.poll_action() {
            match action {
                listeners::Action::Send { link, destination, packet } => {
                    let to = MacAddr::for_ipv4_group(destination);
                    self.send(link, to, ethernet::IPV4, &packet);
                }
                listeners::Action::Changed { link, group } => {
                    self.interest.refresh(link, group);
                    self.stale.insert(Channel::any_source(group));
                    self.unanswered.insert(group.into());
                }
                listeners::Action::Refused { link, reason } => {
                    self.outputs.push_back(Output::Drop(link, reason));
                }
            }
        }
    }

    fn poll_isis(&mut self) {
        while let Some(action) = self.isis.as_mut().and_then(Isis::poll_action) {
            match action {
                isis::Action::Send { port, destination, pdu } => {
                    let payload = [&ethernet::OSI_LLC[..], &pdu].concat();
                    self.send(port, destination, ethernet::llc_type(payload.len()), &payload);
                }
                isis::Action::Adjacency { port, system_id, up } => {
                    let port = &self.config.ports[port.index()].name;
                    let state = if up { "up" } else { "down" };
                    tracing::info!(port, neighbor = %system_id, "adjacency {state}");
                }
                isis::Action::RoutesChanged => self.routes_changed(),
                isis::Action::Entry { router, entry, present } => {
                    self.entry_changed(router, entry, present);
                }
            }
        }
    }

    fn send(&mut self, port: PortId, to: MacAddr, ethertype: u16, payload: &[u8]) {
        let frame = self.tables.ports[port].link_header(to, ethertype).frame(payload);
        self.outputs.push_back(Output::Send(port, frame));
    }

    fn routes_changed(&mut self) {
        let Some((isis, bift)) = self.isis.as_ref().zip(self.tables.bift.as_ref()) else { return };
        let neighbors = fabric::routed_neighbors(isis.routes(), bift.settings());
        self.tables.bift =
            Some(Arc::new(Bift::new(*bift.settings(), &neighbors, &self.tables.ports)));
        self.tables_changed = true;
        self.stale.extend(self.joins.renumber(isis.routes()));
    }

    fn entry_changed(&mut self, router: SystemId, entry: Entry, present: bool) {
        let group = entry.channel.group;
        let is_routable = group.is_ipv4() && group.is_multicast() && !is_link_local_group(group);
        // Access ports are all in the public network. A router with none only floods membership.
        if !is_routable || entry.vni.is_some() || self.interest.ports.is_empty() {
            return;
        }
        match entry.kind {
            EntryKind::Join => {
                self.joins.set(entry.channel, router, present);
                self.stale.insert(entry.channel);
            }
            EntryKind::Query => {
                self.membership.note_query(group, present);
                self.unanswered.insert(group);
            }
            // Only the absence of a join clears a bit.
            EntryKind::Leave => {}
        }
    }

    fn rebuild(&mut self, channel: Channel, counters: ReadCounter) {
        let mut channels = BTreeSet::from([channel]);
        if channel.source.is_none() {
            let group = channel.group;
            let listed = self.interest.listed_sources(group);
            channels.extend(listed.map(|source| Channel::from_source(source, group)));
            channels.extend(self.flows.channels_of(group).chain(self.joins.channels_of(group)));
        }
        for channel in channels {
            let (ports, routers) =
                (self.interest.ports_wanting(channel), self.joins.routers_wanting(channel));
            let receivers = Receivers::new(ports, routers, self.bitstring_length());
            let is_active = self.sources.active.contains_key(&channel);
            // A source's entry may be empty, and then hides its group's.
            let is_needed = match channel.source {
                Some(_) => {
                    is_active || self.joins.contains(channel) || self.interest.lists(channel)
                }
                None => !receivers.is_empty(),
            };
            if is_needed {
                self.send_kept_packet(channel, &receivers, counters);
                self.flows.set(channel, receivers, is_active);
            } else {
                self.flows.remove(channel);
            }
        }
    }

    /// Its copies are output before the snapshot that adds their routers, so they leave first.
    fn send_kept_packet(&mut self, channel: Channel, receivers: &Receivers, counters: ReadCounter) {
        let length = self.bitstring_length();
        let Some(source) = self.sources.active.get_mut(&channel) else { return };
        let Some(kept) = &mut source.kept else { return };
        let late: Vec<_> = receivers.routers().filter(|id| !kept.sent_to.contains(id)).collect();
        if late.is_empty() || self.flows.traffic(channel, counters).packets > 0 {
            return;
        }
        let mut copies = Recorder::default();
        let routers = Receivers::new([], late.iter().copied(), length);
        let packet = kept.packet.clone();
        fanwire_pipeline::send_to_routers(&self.tables, source.port, packet, &routers, &mut copies);
        kept.sent_to.extend(late);
        kept.forwarded = true;
        self.outputs.extend(copies.sent.into_iter().map(|(port, frame)| Output::Send(port, frame)));
        self.outputs.extend(copies.drops.into_iter().map(|(port, why)| Output::Drop(port, why)));
    }

    fn publish(&mut self) {
        for (port, refusal) in self.sources.refusals() {
            if matches!(&self.tables.ports[port].role, Role::Access(it) if it.refuses_new_sources != refusal)
                && let Some(access) = Arc::make_mut(&mut self.tables.ports).access_mut(port)
            {
                access.refuses_new_sources = refusal;
                self.tables_changed = true;
            }
        }
        let unnamed = self.flows.take_changes();
        if std::mem::take(&mut self.tables_changed) || unnamed.is_some() {
            self.tables.flows = self.flows.table.clone();
            let (tables, unnamed) = (self.tables.clone(), unnamed.unwrap_or_default());
            self.outputs.push_back(Output::Publish { tables, unnamed });
        }
    }

    fn bitstring_length(&self) -> BitStringLength {
        self.config.bier.as_ref().map_or(BitStringLength::DEFAULT, |bier| bier.bitstring_length)
    }
}
