//! Taking a changed configuration, while listeners, senders and adjacencies stay.

use std::sync::Arc;
use std::time::Instant;

use fanwire_config::Gateway;
use fanwire_isis::EntryKind;
use fanwire_packet::{Channel, PortId};

use super::access::Public;
use super::{Fabric, routes};
use crate::draft::Draft;

impl Fabric {
    /// The draft has the new ports already.
    pub(crate) fn reconfigure(
        &mut self,
        now: Instant,
        config: Arc<Gateway>,
        moved: &[PortId],
        draft: &mut Draft,
    ) {
        self.poll_isis(draft);
        let old = std::mem::replace(&mut self.config, Arc::clone(&config));
        if let Some((isis, section)) = self.isis.as_mut().zip(config.isis.as_ref()) {
            isis.set_keys(now, routes::keys(section));
            isis.set_overload(now, section.overload);
            isis.reconfigure(now, section.hello, routes::circuits(&config, &draft.tables().ports));
            moved.iter().for_each(|port| isis.forget_neighbor(now, *port));
        }
        self.write_bier_tables(draft);

        let groups = self.access.reconfigure(now, &old, &config, moved);
        self.stale.extend(groups.iter().copied().map(Channel::any_source));
        self.unanswered.extend(groups);

        let timing = membership_settings(&config);
        for channel in self.sources.reconfigure(now, &config, timing.source_timeout, draft) {
            self.source_changed(now, channel);
        }
        if let Some(bier) = config.bier.as_ref().filter(|_| config.bier != old.bier) {
            self.stale.extend(self.joins.set_static(bier));
        }
        self.membership.reconfigure(&timing);
        if timing.joins != membership_settings(&old).joins {
            self.answer_afresh();
        }
    }

    /// An eager router has kept no note of queries, and the other kind has left joins unsaid.
    fn answer_afresh(&mut self) {
        let own = self.config.isis.as_ref().map(|isis| isis.net.system_id);
        let entries = self.isis.iter().flat_map(|isis| isis.entries());
        let queries = entries.filter(|(by, it)| it.kind == EntryKind::Query && Some(by.0) != own);
        for (router, query) in Vec::from_iter(queries) {
            self.entry_changed(router, query, true);
        }
        self.unanswered.extend(self.access.interest.groups(Public));
    }
}

pub(super) fn membership_settings(config: &Gateway) -> fanwire_config::Membership {
    config.bier.as_ref().map(|bier| bier.membership).unwrap_or_default()
}
