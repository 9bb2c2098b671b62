//! A program's shape without its conditions and amounts, and the shapes near it.

use super::cut::Symbol;

/// The most statements that one edit wraps in a loop or a branch.
const MAX_WRAPPED: usize = 6;
/// What a statement costs, in nats.
pub(super) const STATEMENT_COST: f32 = 3.0;
/// What it costs to wait for one obstacle and no later one, or to begin an endless loop with what
/// follows from its leg.
const ODDITY_COST: f32 = 1.5;

pub(super) type Body = Vec<Node>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Node {
    Leaf(Symbol),
    /// The second way may be empty.
    Branch(Body, Body),
    /// A loop that a count or a condition ends.
    Loop(Body),
    /// A loop that only a person ends. It is the last statement of its program.
    Endless(Body),
}

impl Node {
    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let bodies = match self {
            Self::Leaf(_) => [None, None],
            Self::Branch(first, second) => [Some(first), Some(second)],
            Self::Loop(body) | Self::Endless(body) => [Some(body), None],
        };
        bodies.into_iter().flatten()
    }

    /// Whether it is a choice between a turn to the left and one to the right.
    pub fn is_either_turn(&self) -> bool {
        let is_turn = |body: &Body| matches!(body[..], [Self::Leaf(symbol)] if symbol.is_turn());
        matches!(self, Self::Branch(one, other) if is_turn(one) && is_turn(other))
    }

    fn with_body(&self, index: usize, body: Body) -> Self {
        match self {
            Self::Leaf(_) => self.clone(),
            Self::Branch(_, second) if index == 0 => Self::Branch(body, second.clone()),
            Self::Branch(first, _) => Self::Branch(first.clone(), body),
            Self::Loop(_) => Self::Loop(body),
            Self::Endless(_) => Self::Endless(body),
        }
    }
}

/// Every node in the order of the text. A node's index here is its id.
pub(super) fn nodes(body: &[Node]) -> Vec<&Node> {
    let mut all = Vec::new();
    for node in body {
        all.push(node);
        all.extend(node.bodies().flat_map(|inner| nodes(inner)));
    }
    all
}

pub(super) fn is_endless(body: &[Node]) -> bool {
    matches!(body.last(), Some(Node::Endless(_)))
}

pub(super) fn size(body: &[Node]) -> usize {
    body.iter().map(|node| 1 + node.bodies().map(|inner| size(inner)).sum::<usize>()).sum()
}

pub(super) fn cost(body: &[Node]) -> f32 {
    let waits_once = |three: &&[Node]| match three {
        [Node::Leaf(before), Node::Leaf(Symbol::Wait), Node::Leaf(after)] => before == after,
        _ => false,
    };
    let begins_oddly = matches!(body.last(), Some(Node::Endless(inner))
        if matches!(inner[0], Node::Leaf(symbol) if !symbol.is_leg()));
    let oddities = body.windows(3).filter(waits_once).count() + usize::from(begins_oddly);
    STATEMENT_COST * size(body) as f32 + ODDITY_COST * oddities as f32
}

pub(super) fn mirrored(body: &[Node]) -> Body {
    let mirror = |node: &Node| match node {
        Node::Leaf(symbol) => Node::Leaf(symbol.mirrored()),
        Node::Branch(first, second) => Node::Branch(mirrored(first), mirrored(second)),
        Node::Loop(body) => Node::Loop(mirrored(body)),
        Node::Endless(body) => Node::Endless(mirrored(body)),
    };
    body.iter().map(mirror).collect()
}

/// Whether it is a program, in the one form that is kept of those that mean the same.
pub(super) fn is_canonical(body: &[Node], may_be_endless: bool) -> bool {
    let is_sound = |(index, node): (usize, &Node)| match node {
        Node::Leaf(_) => true,
        Node::Branch(first, second) => {
            is_canonical(first, false)
                && (second.is_empty() || (first < second && is_canonical(second, false)))
        }
        Node::Loop(inner) => is_canonical(inner, false) && !matches!(inner[..], [Node::Loop(_)]),
        Node::Endless(inner) => {
            may_be_endless
                && index + 1 == body.len()
                && is_canonical(inner, false)
                && !matches!(inner[..], [Node::Loop(_)])
        }
    };
    !body.is_empty() && body.iter().enumerate().all(is_sound)
}

/// Whether two leaves stand in a row that `may_follow` rules out. Cutting joins such motions, so the
/// second could only stand for a choice in disguise.
pub(super) fn has_joined(body: &[Node], may_follow: &impl Fn([Symbol; 2]) -> bool) -> bool {
    let is_joined = |pair: &[Node]| match *pair {
        [Node::Leaf(one), Node::Leaf(next)] => {
            (one == next || one.mirrored() == next) && !may_follow([one, next])
        }
        _ => false,
    };
    let repeats_one = |node: &Node| matches!(node, Node::Loop(inner) if matches!(inner[..], [Node::Leaf(it)] if !may_follow([it, it])));
    body.windows(2).any(is_joined)
        || body.iter().any(repeats_one)
        || body.iter().flat_map(Node::bodies).any(|inner| has_joined(inner, may_follow))
}

/// The shortest program that takes either of two bodies, by one branch.
pub(super) fn either(one: &[Node], other: &[Node]) -> Body {
    let before = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let (rest, other) = (&one[before..], &other[before..]);
    let after = rest.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    let branch = branch(rest[..rest.len() - after].to_vec(), other[..other.len() - after].to_vec());
    [&one[..before], &[branch], &rest[rest.len() - after..]].concat()
}

fn branch(one: Body, other: Body) -> Node {
    let is_in_order = other.is_empty() || (!one.is_empty() && one < other);
    if is_in_order { Node::Branch(one, other) } else { Node::Branch(other, one) }
}

/// Each way of rolling up a stretch that repeats.
pub(super) fn foldings(body: &[Node]) -> Vec<Body> {
    let mut folded = Vec::new();
    for period in 1..=(body.len() / 2).min(2 * MAX_WRAPPED) {
        for start in 0..=body.len() - 2 * period {
            let unit = &body[start..start + period];
            let turns = body[start..].chunks(period).take_while(|chunk| *chunk == unit).count();
            if turns >= 2 && !body[..start].ends_with(unit) {
                let after = &body[start + turns * period..];
                folded.push([&body[..start], &[Node::Loop(unit.to_vec())], after].concat());
            }
        }
    }
    folded
}

/// The body folded again and again, which nests its loops: once by the longest stretch that
/// repeats, and once by the shortest. Each is done wherever that stretch stands.
pub(super) fn rolled_up(body: &[Node]) -> [Body; 2] {
    fn roll(body: &[Node], is_longest: bool) -> Body {
        let periods = 1..=(body.len() / 2).min(4 * MAX_WRAPPED);
        let repeats = |period: &usize| {
            body.windows(2 * period)
                .find(|two| two[..*period] == two[*period..])
                .map(|two| &two[..*period])
        };
        let mut units = periods.filter_map(|period| repeats(&period));
        let Some(unit) = (if is_longest { units.next_back() } else { units.next() }) else {
            return body.to_vec();
        };
        let (mut rolled, mut rest) = (Vec::new(), body);
        while let Some(first) = rest.first() {
            let turns = rest.chunks(unit.len()).take_while(|chunk| *chunk == unit).count();
            rolled.push(if turns >= 2 {
                Node::Loop(roll(unit, is_longest))
            } else {
                first.clone()
            });
            rest = &rest[if turns >= 2 { turns * unit.len() } else { 1 }..];
        }
        roll(&rolled, is_longest)
    }
    [true, false].map(|is_longest| roll(body, is_longest))
}

/// The bodies one edit away, at any depth. Not all of them are canonical.
pub(super) fn edits(body: &[Node], alphabet: &[Symbol]) -> Vec<Body> {
    let mut edited = foldings(body);
    let mut splice = |start: usize, end: usize, new: &[Node]| {
        edited.push([&body[..start], new, &body[end..]].concat());
    };
    for start in 0..=body.len() {
        alphabet.iter().for_each(|symbol| splice(start, start, &[Node::Leaf(*symbol)]));
        for end in start + 1..=body.len().min(start + MAX_WRAPPED) {
            let range = &body[start..end];
            splice(start, end, &[]);
            splice(start, end, &[Node::Loop(range.to_vec())]);
            splice(start, end, &[branch(range.to_vec(), Vec::new())]);
            splice(start, end, &[branch(range.to_vec(), mirrored(range))]);
            splice(start, body.len(), &[Node::Endless(range.to_vec())]);
            for symbol in alphabet.iter().filter(|_| range.len() <= 2) {
                splice(start, end, &[branch(range.to_vec(), vec![Node::Leaf(*symbol)])]);
            }
        }
        let Some(node) = body.get(start) else { continue };
        if let Node::Loop(inner) | Node::Endless(inner) = node {
            splice(start, body.len(), &[Node::Endless(inner.clone())]);
            splice(start, start + 1, &[Node::Loop(inner.clone())]);
            // A rectangle has the motions of a square, and needs a body that is twice as long.
            splice(start, start + 1, &[node.with_body(0, [&inner[..], inner].concat())]);
        }
        for (index, inner) in node.bodies().enumerate() {
            splice(start, start + 1, inner);
            for changed in edits(inner, alphabet) {
                splice(start, start + 1, &[node.with_body(index, changed)]);
            }
        }
    }
    edited
}
