//! What a kind's type keeps, adds and drops, for a person to read.

use super::{GoKind, Layout, Member, Omit, Opaque, Primitive, Type};

const MAX_ROWS: usize = 20_000;
const MAX_DEPTH: usize = 40;
const PATH_WIDTH: usize = 56;
/// How many fields a summary shows under each heading.
const ROWS_IN_SUMMARY: usize = 10;
const MAX_OPAQUE_PATHS: usize = 20;

/// One field, at any depth.
struct TypeRow<'a> {
    path: String,
    member: Member<'a>,
    /// Whether it holds the type of a struct above it, whose fields are not listed again.
    is_recursive: bool,
}

/// What a type does to a field that a user may have set.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Hides,
    Respells,
    Adds,
    Drops,
}

const HEADINGS: [(Effect, &str); 4] = [
    (
        Effect::Hides,
        "Cannot be seen into, so any difference in these counts as an edit",
    ),
    (Effect::Adds, "Added where you left them out"),
    (
        Effect::Drops,
        "Dropped where you set them to an empty value",
    ),
    (Effect::Respells, "Respelled, as 4000m is to \"4\""),
];

impl<'a> GoKind<'a> {
    /// Every field, with what the type does to it.
    pub fn describe(&self) -> String {
        let rows = self.rows();
        let mut text = format!("{}\n", self.full_name());
        for row in &rows {
            text += &format!("  {}\n", row.line());
        }
        if rows.len() >= MAX_ROWS {
            return text + "  (and more)\n";
        }
        text + "  It drops every field that is not listed.\n"
    }

    /// The fields that the type changes, by what it does to them. The shallowest come first.
    pub fn summarize(&self) -> String {
        let rows = self.content_rows();
        let mut text = format!(
            "{} has {} fields outside metadata and status.\n",
            self.full_name(),
            rows.len()
        );
        for (effect, heading) in HEADINGS {
            let affected: Vec<_> = rows.iter().filter(|row| row.has(effect)).collect();
            if affected.is_empty() {
                continue;
            }
            text += &format!("\n{heading}\n");
            for row in affected.iter().take(ROWS_IN_SUMMARY) {
                text += &format!("  {}\n", row.line());
            }
            if affected.len() > ROWS_IN_SUMMARY {
                text += &format!("  and {} more\n", affected.len() - ROWS_IN_SUMMARY);
            }
        }
        text + "\nIt drops every field that it does not have. --verbose lists all that it has.\n"
    }

    /// The paths at which a type's own decoder or encoder decides the content.
    pub fn opaque_paths(&self) -> Vec<String> {
        let hidden = self
            .content_rows()
            .into_iter()
            .filter(|row| row.has(Effect::Hides));
        hidden.map(|row| row.path).take(MAX_OPAQUE_PATHS).collect()
    }

    fn rows(&self) -> Vec<TypeRow<'a>> {
        let mut listing = TypeListing::default();
        listing.beneath(self.root, "");
        listing.rows
    }

    /// The fields that users write, the shallowest first.
    fn content_rows(&self) -> Vec<TypeRow<'a>> {
        let mut rows = self.rows();
        rows.retain(|row| {
            !matches!(
                row.path.split('/').nth(1),
                Some("apiVersion" | "kind" | "metadata" | "status")
            )
        });
        // Nor is the metadata of a template any news.
        rows.retain(|row| !row.path.contains("/metadata/"));
        rows.sort_by_key(|row| row.path.matches('/').count());
        rows
    }
}

#[derive(Default)]
struct TypeListing<'a> {
    rows: Vec<TypeRow<'a>>,
    /// The types that are being listed, since one may hold itself.
    open: Vec<&'a Layout>,
}

impl<'a> TypeListing<'a> {
    fn beneath(&mut self, of_type: Type<'a>, path: &str) {
        let of_type = of_type.pointee();
        let is_open = self
            .open
            .iter()
            .any(|form| std::ptr::eq(*form, of_type.form));
        if is_open || self.open.len() > MAX_DEPTH {
            if let Some(holder) = self.rows.last_mut() {
                holder.is_recursive = true;
            }
            return;
        }

        self.open.push(of_type.form);
        if let Some(entries) = of_type.entries() {
            self.beneath(entries, &format!("{path}/*"));
        }
        for member in of_type.members() {
            if self.rows.len() < MAX_ROWS {
                let path = format!("{path}/{}", member.field.name).replace(char::is_control, " ");
                self.rows.push(TypeRow {
                    path: path.clone(),
                    member,
                    is_recursive: false,
                });
                self.beneath(member.of_type, &path);
            }
        }
        self.open.pop();
    }
}

impl TypeRow<'_> {
    fn has(&self, effect: Effect) -> bool {
        let omit = self.member.field.omit;
        match effect {
            Effect::Hides => self.opaque() == Some(Opaque::Unknown),
            Effect::Respells => matches!(
                self.opaque(),
                Some(Opaque::Quantity | Opaque::Duration | Opaque::Time)
            ),
            Effect::Adds => omit == Omit::Never,
            Effect::Drops => matches!(omit, Omit::Empty | Omit::Zero | Omit::Unknown),
        }
    }

    /// The type with code of its own that this field is, or has as its entries.
    fn opaque(&self) -> Option<Opaque> {
        let inner = self.member.of_type.pointee();
        inner.entries().map_or(inner, Type::pointee).opaque()
    }

    fn line(&self) -> String {
        let content = match self.opaque() {
            Some(Opaque::Quantity) => "; respells quantities",
            Some(Opaque::Duration) => "; respells durations",
            Some(Opaque::Time) => "; respells times",
            Some(Opaque::Unknown) => "; its own code decides the content",
            _ if self.is_recursive => "; holds a type that is listed above",
            _ => "",
        };
        format!(
            "{:PATH_WIDTH$}  {}{content}",
            self.path,
            presence(self.member)
        )
    }
}

fn presence(member: Member<'_>) -> String {
    let zero = zero(member.of_type);
    match (member.field.omit, member.of_type.form) {
        (Omit::Never, _) => format!("adds {zero} if unset"),
        (Omit::Nil, _) => "keeps".to_owned(),
        (Omit::Empty, Layout::List(_)) => "drops []".to_owned(),
        (Omit::Empty, Layout::Map(_)) => "drops {}".to_owned(),
        (Omit::Empty, Layout::Bytes) => "drops \"\"".to_owned(),
        (Omit::Empty | Omit::Zero, _) => format!("drops {zero}"),
        (Omit::Unknown, _) => "may drop an empty value".to_owned(),
    }
}

fn zero(of_type: Type<'_>) -> String {
    match of_type.form {
        Layout::Scalar(scalar) | Layout::Quoted(scalar @ Primitive::String) => {
            scalar.zero().to_owned()
        }
        Layout::Quoted(scalar) => format!("\"{}\"", scalar.zero()),
        Layout::Struct(_) => "{}".to_owned(),
        Layout::Opaque(opaque) => opaque.zero().unwrap_or("a value").to_owned(),
        Layout::Bytes | Layout::Pointer(_) | Layout::List(_) | Layout::Map(_) => "null".to_owned(),
    }
}
