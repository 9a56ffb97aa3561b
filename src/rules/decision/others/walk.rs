//! Goes through the stored and the sent object, and writes the sent one with others' entries put
//! back. Every value keeps its text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Kept;
use super::elements::Naming;
use super::place::{Making, OwnedPlace};
use crate::kube::kinds::StoredParts;
use crate::kube::wire::json::{Json, Kind, array, object};

pub(super) struct Keeper {
    /// What the server takes from the write.
    pub(super) stored_parts: StoredParts,
    pub(super) is_unlocked: bool,
    pub(super) kept: Vec<Kept>,
    /// The memory that `kept` takes.
    pub(super) bytes: usize,
}

/// What becomes of values that nobody owns, in a part that the write leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unowned {
    Go,
    /// Labels, annotations and finalizers stay.
    MarksStay,
    /// They are in an element that stays.
    Stay,
}

impl Keeper {
    /// The text for a value that both objects have. `None` if that is the sent text.
    pub(super) fn value(
        &mut self,
        here: &OwnedPlace<'_>,
        stored: Json<'_>,
        sent: Json<'_>,
    ) -> Option<String> {
        if stored.raw() == sent.raw() {
            return None;
        }
        match (stored.kind(), sent.kind()) {
            (Kind::Object, Kind::Object) if !here.is_atomic() => self.members(here, stored, sent),
            (Kind::Array, Kind::Array) if let Some(naming) = Naming::of(here) => {
                self.elements(here, &naming, stored, sent)
            }
            _ => {
                // Operators stop a workload this way, and an autoscaler then stands still.
                let is_a_stop = here.name() == "replicas" && sent.raw() == "0";
                let is_held = here.is_held() && !is_a_stop && !stored.same(sent);
                is_held.then(|| self.keep_whole(here, stored))
            }
        }
    }

    fn members(
        &mut self,
        here: &OwnedPlace<'_>,
        stored: Json<'_>,
        sent: Json<'_>,
    ) -> Option<String> {
        let mut members = Vec::new();
        let mut is_changed = false;
        for (key, old, new) in stored.join(sent) {
            let mut text = None;
            if let Some(old) = old.filter(|old| Some(old.raw()) != new.map(Json::raw)) {
                let mut inner = here.member(key.clone());
                // A kept container needs its volumes, so they go by what the containers show.

                let witnesses = if key == "volumes" {
                    stored.get("containers").zip(sent.get("containers"))
                } else {
                    new.map(|new| (old, new))
                };
                if let Some((old, new)) = witnesses.filter(|(_, new)| !new.is_null()) {
                    inner.note_making(old, new);
                }
                text = self.member(inner, old, new);
            }
            is_changed |= text.is_some();
            let text = text.map(Cow::Owned).or(new.map(|new| new.raw().into()));
            members.extend(text.map(|text| (key, text)));
        }
        is_changed.then(|| object(members))
    }

    /// The text for one stored member. `None` if it is as it was sent, or stays absent.
    fn member(
        &mut self,
        mut here: OwnedPlace<'_>,
        stored: Json<'_>,
        sent: Option<Json<'_>>,
    ) -> Option<String> {
        if here.is_at(&["status"]) && !self.stored_parts.include("status") {
            return None;
        }
        // The server believes the list that it is sent. One from a stale read lacks the newer owners.
        if here.is_at(&["metadata", "managedFields"]) {
            let is_copied = sent?.elements().any(|entry| entry.get("manager").is_some());
            return (self.is_unlocked && is_copied).then(|| stored.raw().to_owned());
        }

        if let Some(sent) = sent.filter(|sent| !here.is_unset(*sent)) {
            return self.value(&here, stored, sent);
        }
        let is_in_metadata = here.name() == "metadata" || here.holds_marks() || here.is_mark();
        let unowned = if is_in_metadata {
            Unowned::MarksStay
        } else {
            Unowned::Go
        };
        let holds_blind_removals = here.hides_entries() || here.name() == "metadata";
        if !here.is_removed_blindly() && !holds_blind_removals {
            here.making = Making::Removed;
        }
        self.remains(&here, stored, unowned)
    }

    /// An element that stays follows the stored element that it followed before, or else goes first.
    fn elements(
        &mut self,
        list: &OwnedPlace<'_>,
        naming: &Naming<'_>,
        stored: Json<'_>,
        sent: Json<'_>,
    ) -> Option<String> {
        let sent: Vec<_> = sent.elements().collect();
        let mut positions = BTreeMap::<_, Vec<usize>>::new();
        for (at, element) in sent.iter().enumerate() {
            positions
                .entry(naming.identity(*element))
                .or_default()
                .push(at);
        }

        // Each sent element's text, and before each, and at the end, the elements that are put back.
        let mut texts: Vec<Option<String>> = vec![None; sent.len()];
        let mut gaps: Vec<Vec<String>> = vec![Vec::new(); sent.len() + 1];
        let mut is_new = vec![true; sent.len()];
        let mut gap = 0;
        for (at, old) in stored.elements().enumerate() {
            let steps = naming.steps(old);
            let mut here = list.element(at, old, &steps);
            match positions.get(&steps[0]).map(Vec::as_slice) {
                Some(&[position]) if is_new[position] => {
                    here.note_making(old, sent[position]);
                    texts[position] = self.value(&here, old, sent[position]);
                    is_new[position] = false;
                    gap = position + 1;
                }
                // Several elements have one key, as an `env` may. They cannot be told apart.
                Some(twins) => {
                    for position in twins {
                        texts[*position] = None;
                        is_new[*position] = false;
                    }
                }
                None => gaps[gap].extend(self.remains_of_element(
                    &here,
                    naming,
                    old,
                    Unowned::MarksStay,
                )),
            }
        }

        let is_changed =
            texts.iter().any(Option::is_some) || gaps.iter().any(|gap| !gap.is_empty());
        if !is_changed {
            return None;
        }

        let mut all = std::mem::take(&mut gaps[0]);
        for (at, text) in texts.into_iter().enumerate() {
            all.push(text.unwrap_or_else(|| sent[at].raw().to_owned()));
            all.append(&mut gaps[at + 1]);
        }
        Some(array(&all))
    }

    /// What stays of a stored value that the write leaves out.
    fn remains(
        &mut self,
        here: &OwnedPlace<'_>,
        stored: Json<'_>,
        unowned: Unowned,
    ) -> Option<String> {
        match stored.kind() {
            Kind::Object if !stored.is_blank() && !here.is_atomic() => {
                let mut members = Vec::new();
                for (key, value) in stored.members() {
                    let text = self.remains(&here.member(key.clone()), value, unowned);
                    members.extend(text.map(|text| (key, text)));
                }
                (!members.is_empty()).then(|| object(members))
            }
            Kind::Array if let Some(naming) = Naming::of(here) => {
                let mut elements = Vec::new();
                for (at, value) in stored.elements().enumerate() {
                    let element = here.element(at, value, &naming.steps(value));
                    elements.extend(self.remains_of_element(&element, &naming, value, unowned));
                }
                (!elements.is_empty()).then(|| array(&elements))
            }
            _ => stays(here, here.owners.has_caller(), unowned)
                .then(|| self.keep_whole(here, stored)),
        }
    }

    /// An element of the caller's goes whole. Another's stays, without what the caller owns in it.
    fn remains_of_element(
        &mut self,
        here: &OwnedPlace<'_>,
        naming: &Naming<'_>,
        stored: Json<'_>,
        unowned: Unowned,
    ) -> Option<String> {
        if !stays(here, here.owners.is_callers_own(), unowned) {
            return None;
        }
        if stored.kind() != Kind::Object || here.is_atomic() || here.is_held() {
            return Some(self.keep_whole(here, stored));
        }

        // It is noted once, and not value by value.
        let noted = self.kept.len();
        let mut members = Vec::new();
        for (key, value) in stored.members() {
            let text = if naming.is_key(&key) {
                Some(value.raw().to_owned())
            } else {
                self.remains(&here.member(key.clone()), value, Unowned::Stay)
            };
            members.extend(text.map(|text| (key, text)));
        }
        self.kept.truncate(noted);
        self.note(here, stored);
        Some(object(members))
    }

    fn keep_whole(&mut self, here: &OwnedPlace<'_>, stored: Json<'_>) -> String {
        self.note(here, stored);
        stored.raw().to_owned()
    }

    fn note(&mut self, here: &OwnedPlace<'_>, stored: Json<'_>) {
        if self.bytes <= crate::rules::decision::MAX_DIFFERENCE_BYTES {
            let kept = here.kept(stored);
            self.bytes += size_of::<Kept>() + kept.path.bytes() + kept.owner.len();
            self.kept.push(kept);
        }
    }
}

/// Whether a value stays that the write leaves out. This is the rule itself.
fn stays(here: &OwnedPlace<'_>, is_callers: bool, unowned: Unowned) -> bool {
    if here.is_held() {
        return true;
    }
    if is_callers && !here.is_namesakes() || here.is_free() || !here.is_removed_blindly() {
        return false;
    }
    match unowned {
        _ if here.owners.other().is_some() || here.is_namesakes() => true,
        Unowned::Go => false,
        Unowned::MarksStay => here.is_mark(),
        Unowned::Stay => true,
    }
}
