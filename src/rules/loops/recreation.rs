//! Notices children that are created and deleted again and again.

use std::time::Duration;

use quick_cache::unsync::Cache;

use super::LONGEST_GAP;
use super::sketch::hash;
use crate::kube::api::Target;

const ENOUGH_CYCLES: u32 = 3;
const OBJECTS: usize = 1024;

pub(crate) struct Recreations {
    /// For each object that was just created: its family, and when.
    young: Cache<u64, (u64, Duration)>,
    families: Cache<u64, Family>,
}

/// The objects of one name, or of one `generateName`.
#[derive(Clone, Copy, Default)]
struct Family {
    cycles: u32,
    /// When one was deleted young, if none has been created since.
    lost_one: Option<Duration>,
    last_cycle: Duration,
}

impl Default for Recreations {
    fn default() -> Self {
        Self {
            young: Cache::new(OBJECTS),
            families: Cache::new(OBJECTS),
        }
    }
}

impl Recreations {
    /// Gives the number of cycles, if they make a loop. A rolling update deletes only old objects, and so has none.
    pub(crate) fn created(
        &mut self,
        object: &Target,
        generate_name: &str,
        now: Duration,
    ) -> Option<u32> {
        let name = if generate_name.is_empty() {
            &object.name
        } else {
            generate_name
        };
        let id = hash((&object.resource, &object.namespace, name));
        self.young.insert(super::id(object), (id, now));

        let mut family = self.families.get_mut(&id)?;
        family
            .lost_one
            .take()
            .filter(|when| now - *when <= LONGEST_GAP)?;
        let goes_on = now - family.last_cycle <= 2 * LONGEST_GAP;
        family.cycles = if goes_on { family.cycles + 1 } else { 1 };
        family.last_cycle = now;
        (family.cycles >= ENOUGH_CYCLES).then_some(family.cycles)
    }

    pub(crate) fn deleted(&mut self, object: &Target, now: Duration) {
        if let Some((_, (id, created))) = self.young.remove(&super::id(object))
            && now - created <= LONGEST_GAP
        {
            let family = self.families.get(&id).copied().unwrap_or_default();
            self.families.insert(
                id,
                Family {
                    lost_one: Some(now),
                    ..family
                },
            );
        }
    }
}
