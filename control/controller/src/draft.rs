//! The records with one call's edits, and the batch that would store them.

use std::sync::Arc;

use fanwire_api::http::{Change, Kind, Token};
use fanwire_config::{Network, Problem};
use serde_json::{Value, json};

use crate::fault::Fault;
use crate::objects::{self, Id, Object};
use crate::records::{self, Records, StoredObject, StoredToken, encode};
use crate::store::Batch;

/// Who creates an object. A later change by the other leaves this as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Apply,
    Call,
}

pub struct Draft {
    pub records: Records,
    pub batch: Batch,
    pub changes: Vec<Change>,
    /// The object that is the whole of the call's body, if one is.
    pub subject: Option<(Kind, String)>,
}

impl Draft {
    pub fn new(records: &Records) -> Self {
        Self { records: records.clone(), batch: Vec::new(), changes: Vec::new(), subject: None }
    }

    pub fn network(&self) -> &Network {
        &self.records.network
    }

    pub fn put<T: Object>(&mut self, object: T, maker: Maker) {
        let position = T::position(self.network(), object.id());
        let before = position.ok().map(|index| &T::all(self.network())[index]);
        if before == Some(&object) {
            return;
        }
        let (before, label) = (before.map(|it| json!(it)), object.label());
        if before.is_none() && maker == Maker::Apply {
            Arc::make_mut(&mut self.records.made_by_apply).insert((T::KIND, label.clone()));
        }
        let made_by_apply = self.records.was_made_by_apply(&object);
        let stored = StoredObject { made_by_apply, object: json!(object) };
        let all = T::all_mut(Arc::make_mut(&mut self.records.network));
        match position {
            Ok(index) => all[index] = object,
            Err(index) => all.insert(index, object),
        }
        self.record(T::KIND, label, before, Some((encode(&stored), stored.object)));
    }

    pub fn remove<T: Object>(&mut self, id: Id) {
        let Ok(index) = T::position(self.network(), id) else { return };
        let object = T::all_mut(Arc::make_mut(&mut self.records.network)).remove(index);
        if self.records.was_made_by_apply(&object) {
            Arc::make_mut(&mut self.records.made_by_apply).remove(&(T::KIND, object.label()));
        }
        self.record(T::KIND, object.label(), Some(json!(object)), None);
    }

    pub fn add_token(&mut self, stored: StoredToken) {
        let after = (encode(&stored), json!(stored.token));
        self.record(Kind::Token, stored.token.id.clone(), None, Some(after));
        Arc::make_mut(&mut self.records.tokens).insert(stored.sha256, stored.token);
    }

    pub fn revoke_token(&mut self, id: &str) {
        let is_it = |_: &String, token: &mut Token| token.id == id;
        let revoked = Arc::make_mut(&mut self.records.tokens).extract_if(is_it).next();
        if let Some((_, token)) = revoked {
            self.record(Kind::Token, id.to_owned(), Some(json!(token)), None);
        }
    }

    /// `after` is the record to store and the object to show.
    fn record(
        &mut self,
        kind: Kind,
        name: String,
        before: Option<Value>,
        after: Option<(String, Value)>,
    ) {
        let (stored, after) = after.unzip();
        self.batch.push((records::key(kind, &name), stored));
        self.changes.push(Change { kind, name, before, after });
    }

    /// Places a problem of the whole network for a caller, who does not know the stored lists' order.
    pub fn blame(&self, problem: Problem) -> Fault {
        let path = problem.path.to_string();
        let fault = Fault::from(problem);
        let Some((kind, label, rest)) = objects::locate(self.network(), &path) else {
            return fault;
        };
        match &self.subject {
            Some(subject) if (subject.0, &subject.1) == (kind, &label) => {
                fault.at(rest.trim_start_matches('.'))
            }
            _ => fault.at(format!("{}s[{label}]{rest}", kind.name())),
        }
    }
}
