import type { Version3Models as Jira } from 'jira.js/version3';
import { Board, type Card, type Said, TOKEN, type Who } from './board.js';
import { type Answer, PAGE, type Routes, StandIn } from './stand-in.js';

const ISSUE = '/rest/api/3/issue/*';
const QUERY = 'project = SHOP AND labels = yardmaster';
/** The way to "Won't do" comes first. */
const STAGES = ['to do', 'dropped', 'in progress', 'done'] as const;
const CATEGORIES = ['new', 'done', 'indeterminate', 'done'];

type Node = Omit<Jira.Document, 'version'>;

const user = (who: Who): Answer<Jira.User> => ({ accountId: `id:${who}`, displayName: who, accountType: 'atlassian' });
const status = (stage: Card['stage']): Answer<Jira.StatusDetails> => ({
  name: stage,
  statusCategory: { key: CATEGORIES[STAGES.indexOf(stage)] },
});

/** The board keeps text. A document that was posted is given back as it came. */
const documents = new Map<string, Jira.Document>();
const documentOf = (text: string): Jira.Document =>
  documents.get(text) ?? {
    type: 'doc',
    version: 1,
    content: text.split('\n\n').map((part) => ({ type: 'paragraph', content: [{ type: 'text', text: part }] })),
  };

function kept(document: Jira.Document) {
  const textOf = ({ text, content = [] }: Node): string => text ?? content.map(textOf).join('');
  const text = document.content!.map(textOf).join('\n\n');
  documents.set(text, document);
  return text;
}

const comment = ({ id, by, at, text }: Said): Answer<Jira.Comment> => ({
  id: String(id),
  author: user(by),
  created: at,
  body: documentOf(text),
});

const issue = (card: Card): Answer<Jira.Issue> => ({
  key: `SHOP-${card.number}`,
  fields: {
    summary: card.title,
    description: documentOf(card.body),
    creator: user(card.author),
    created: card.createdAt,
    updated: [card.updatedAt, ...card.comments.map(({ at }) => at)].toSorted().at(-1),
    status: status(card.stage),
    priority: { name: card.isUrgent ? 'High' : 'Medium' },
    issuelinks: card.blockers.map(({ number, stage }) => ({
      type: { name: 'Blocks' },
      inwardIssue: { key: `SHOP-${number}`, fields: { status: status(stage) } },
    })),
  },
});

const from = <T>(all: T[], start: string | null) => all.slice(Number(start), Number(start) + PAGE);

export class JiraStandIn extends StandIn {
  readonly board: Board;

  constructor(port: number) {
    super(port, `Basic ${btoa(`yard@example.com:${TOKEN}`)}`);
    this.board = new Board({
      kind: 'jira',
      api: `http://127.0.0.1:${port}`,
      query: QUERY,
      user: 'yard@example.com',
      token: TOKEN,
    });
  }

  isProjectVisible = true;

  protected readonly routes: Routes = {
    'GET /rest/api/3/myself': () => user('yard'),
    'GET /rest/api/3/project/SHOP': () => (this.isProjectVisible ? { key: 'SHOP' } : undefined),
    'GET /rest/api/3/user/assignable/search': ({ query }) =>
      [user('yard'), user('ada')].filter(({ accountId }) => accountId === query.get('accountId')),
    'GET /rest/api/3/search/jql': ({ query }): Answer<Jira.SearchAndReconcileResults> => {
      const all =
        query.get('jql') === `(${QUERY}) AND statusCategory != Done ORDER BY created ASC` ? this.board.matching : [];
      const next = Number(query.get('nextPageToken')) + PAGE;
      return {
        issues: from(all, query.get('nextPageToken')).map(issue),
        nextPageToken: next < all.length ? String(next) : undefined,
      };
    },
    [`GET ${ISSUE}`]: ({ ids }) => this.board.card(ids[0]) && issue(this.board.card(ids[0])),
    [`GET ${ISSUE}/comment`]: ({ ids, query }): Answer<Jira.PageOfComments> => {
      const { comments } = this.board.card(ids[0]);
      return { comments: from(comments, query.get('startAt')).map(comment), total: comments.length };
    },
    [`POST ${ISSUE}/comment`]: ({ ids, body }) =>
      comment(this.board.write(this.board.card(ids[0]), 'yard', kept(body.body))),
    [`PUT ${ISSUE}/comment/*`]: ({ ids, body }) => comment(this.board.rewrite(ids[1], kept(body.body))),
    [`GET ${ISSUE}/changelog`]: ({ ids, query }): Answer<Jira.PageChangelog> => {
      const { events } = this.board.card(ids[0]);
      const values = from(events, query.get('startAt')).map(({ kind, by, at }) => ({
        author: user(by),
        created: at,
        items: [{ field: kind === 'edited' ? 'description' : 'labels', toString: '' }],
      }));
      return { values, total: events.length };
    },
    [`GET ${ISSUE}/transitions`]: (): Answer<Jira.Transitions> => ({
      transitions: STAGES.map((stage, index) => ({ id: String(index), to: status(stage) })),
    }),
    [`POST ${ISSUE}/transitions`]: ({ ids, body }) => {
      this.board.change(this.board.card(ids[0]), { stage: STAGES[Number(body.transition.id)] });
      return '';
    },
  };
}
