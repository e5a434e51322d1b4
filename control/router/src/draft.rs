//! What the engines write to: the next snapshot, and the frames and drops that go before it.

use std::collections::VecDeque;

use fanwire_packet::{DropReason, MacAddr, PortId};
use fanwire_pipeline::Tables;

use crate::Output;
use crate::flows::Flows;

pub(crate) struct Draft {
    /// Its flow table is the last one published. `flows` has the working copy.
    tables: Tables,
    tables_changed: bool,
    pub flows: Flows,
    pub outputs: VecDeque<Output>,
}

impl Draft {
    pub(crate) fn new(tables: Tables) -> Self {
        let flows = Flows::new(tables.flows.clone());
        Self { tables, tables_changed: false, flows, outputs: VecDeque::new() }
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.tables
    }

    pub(crate) fn tables_mut(&mut self) -> &mut Tables {
        self.tables_changed = true;
        &mut self.tables
    }

    pub(crate) fn send(&mut self, port: PortId, to: MacAddr, ethertype: u16, payload: &[u8]) {
        let frame = self.tables.ports[port].link_header(to, ethertype).frame(payload);
        self.send_frame(port, frame);
    }

    pub(crate) fn send_frame(&mut self, port: PortId, frame: Vec<u8>) {
        self.outputs.push_back(Output::Send(port, frame));
    }

    pub(crate) fn count_drop(&mut self, port: PortId, reason: DropReason) {
        self.outputs.push_back(Output::Drop(port, reason));
    }

    /// Outputs a snapshot, if anything has changed since the last.
    pub(crate) fn publish(&mut self) {
        let unnamed = self.flows.take_changes();
        if std::mem::take(&mut self.tables_changed) || unnamed.is_some() {
            self.tables.flows = self.flows.table.clone();
            let (tables, unnamed) = (self.tables.clone(), unnamed.unwrap_or_default());
            self.outputs.push_back(Output::Publish { tables, unnamed });
        }
    }
}
