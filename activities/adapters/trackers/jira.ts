/** Jira Cloud, through jira.js and version 3 of the API. */
import type { Client, RequestConfig } from 'jira.js';
import {
  IssueComments,
  Issues,
  IssueSearch,
  Myself,
  Projects,
  UserSearch,
  type Version3Models as Jira,
} from 'jira.js/version3';
import type { JiraSettings } from '../../../core/schemas/services.js';
import {
  type Act,
  type Comment,
  formatMark,
  MAX_QUOTE_LENGTH,
  type Message,
  type Person,
} from '../../../core/tickets/comments.js';
import { textOfJira } from '../../../core/tickets/jira-text.js';
import { priorityNamed } from '../../../core/tickets/priority.js';
import type { Blocker, Ticket, TicketHistory } from '../../../core/tickets/ticket.js';
import { tryParseJson } from '../../../core/util/json.js';
import { clip, printable } from '../../../core/util/text.js';
import { remembering, type Service, unlessRefused } from '../services/service.js';
import type { Tracker } from './tracker.js';

const FIELDS = ['summary', 'description', 'creator', 'created', 'status', 'priority', 'updated'];
/** A workflow's other ways to an end, such as "Won't do", are in the same category. */
const DONE = /^(done|resolved|complete|fixed|closed)/i;

type User = Pick<Jira.UserDetails, 'accountId' | 'accountType' | 'displayName'>;

/** Customers of a service desk and apps have accounts of other types. */
const personOf = (user: User | undefined): Person => ({
  id: user?.accountId ?? '',
  name: user?.displayName ?? 'unknown',
  isBot: user?.accountType !== 'atlassian',
});

const actOf = ({ author, created }: { author?: User; created?: string }): Act => ({
  by: personOf(author),
  atMs: Date.parse(created ?? ''),
});

const categoryOf = (status: Jira.StatusDetails | undefined): string | undefined => status?.statusCategory?.key;
const textOf = (document: unknown): string => (textOfJira(document) as string | null) ?? '';

function documentOf({ text, link, quote, mark }: Message): Jira.Document {
  const block = (type: string, ...content: object[]): Jira.Document => ({ type, content }) as Jira.Document;
  const words = (said: string, ...marks: object[]): object => ({
    type: 'text',
    text: said,
    ...(marks.length > 0 && { marks }),
  });
  const linked = link === undefined ? [] : [words(' '), words(link, { type: 'link', attrs: { href: link } })];
  const content = [
    block('paragraph', words(text), ...linked),
    ...(quote ? [block('codeBlock', words(clip(printable(quote), MAX_QUOTE_LENGTH)))] : []),
    block('paragraph', words(formatMark(mark), { type: 'code' })),
  ];
  return { type: 'doc', version: 1, content };
}

/** The client's own sender does not choose a proxy as the other services do. */
function senderFor(service: Service, user: string | undefined): Client {
  const login =
    user === undefined
      ? `Bearer ${service.token}`
      : `Basic ${Buffer.from(`${user}:${service.token}`).toString('base64')}`;
  const headers = { authorization: login, accept: 'application/json', 'content-type': 'application/json' };
  const sendRequest = async ({ url, method, params = {}, data }: RequestConfig): Promise<unknown> => {
    const given = Object.entries<string | undefined>(params).filter(([, value]) => value !== undefined);
    const address = `${service.api}${url}?${new URLSearchParams(given as [string, string][]).toString()}`;
    const answer = await service.fetch(address, { method, headers, body: data && JSON.stringify(data) });
    return tryParseJson(await answer.text());
  };
  return { sendRequest } as Client;
}

export class JiraTracker implements Tracker {
  private readonly client: Client;
  private readonly issues: Issues;
  private readonly query: string;

  constructor(
    private readonly service: Service,
    { query, user }: JiraSettings,
  ) {
    this.client = senderFor(service, user);
    this.issues = new Issues(this.client);
    this.query = query;
  }

  async me(): Promise<Person> {
    return personOf(await new Myself(this.client).getCurrentUser());
  }

  /** Jira takes a wrong token for none, and finds nothing, so an empty answer proves nothing without `me`. */
  async search(): Promise<Ticket[]> {
    const [filter, order = 'created ASC'] = this.query.split(/\s+order\s+by\s+/i);
    const jql = `(${filter}) AND statusCategory != Done ORDER BY ${order}`;
    const tickets: Ticket[] = [];
    for (let nextPageToken: string | undefined; ;) {
      const request = { jql, fields: FIELDS, maxResults: 100, nextPageToken };
      const page: Jira.SearchAndReconcileResults = await new IssueSearch(
        this.client,
      ).searchForIssuesUsingJqlEnhancedSearch(request);
      tickets.push(...(page.issues ?? []).map((issue) => this.ticketOf(issue)));
      if (!page.nextPageToken && tickets.length === 0) await this.me();
      if (!page.nextPageToken) return tickets;
      ({ nextPageToken } = page);
    }
  }

  /** One that has moved to another project answers to its old key, and is found by the search under its new one. */
  async ticket(key: string): Promise<Ticket | undefined> {
    const issue = await unlessRefused(this.issue(key, FIELDS), 404);
    // Jira answers alike for a ticket that is deleted, and for one in a project that the token can no longer see.
    if (!issue) await new Projects(this.client).getProject({ projectIdOrKey: key.replace(/-\d+$/, '') });
    return issue && { ...this.ticketOf(issue), key };
  }

  async comments(issueIdOrKey: string): Promise<Comment[]> {
    const all = await allPages(async (startAt) => {
      const { comments, total } = await new IssueComments(this.client).getComments({
        issueIdOrKey,
        startAt,
        orderBy: 'created',
      });
      return { values: comments, total };
    });
    return all
      .filter(({ visibility, jsdPublic }) => !visibility && jsdPublic !== false)
      .map((comment) => ({ ...actOf(comment), id: comment.id ?? '', text: textOf(comment.body) }));
  }

  /** It was made to match by the last change of a field that the query names, or else when it was created. */
  async history(issueIdOrKey: string): Promise<TicketHistory> {
    const { creator, created } = (await this.issue(issueIdOrKey, FIELDS)).fields;
    const changes = await allPages((startAt) =>
      this.issues.getChangeLogs<Jira.PageChangelog>({ issueIdOrKey, startAt }),
    );
    const filter = this.query.split(/\s+order\s+by\s+/i)[0]?.toLowerCase() ?? '';
    const named = [...filter.matchAll(/(?:"([^"]+)"|([\w.]+))\s*(?:[=~]|\s(?:in|is not)\b)/g)].map(
      (match) => match[1] ?? match[2],
    );
    const touching = (fields: (string | undefined)[]): Act[] =>
      changes.filter(({ items }) => items?.some(({ field }) => fields.includes(field?.toLowerCase()))).map(actOf);
    return {
      marked: touching(named).at(-1) ?? actOf({ author: creator, created }),
      edits: touching(['summary', 'description']),
    };
  }

  async blockers(key: string): Promise<Blocker[]> {
    const { issuelinks } = (await this.issue(key, ['issuelinks'])).fields;
    // A site may have links turned off.
    return (issuelinks ?? []).flatMap(({ type, inwardIssue }) => {
      const blocks = type?.name === 'Blocks' || type?.inward === 'is blocked by';
      return blocks && inwardIssue && categoryOf(inwardIssue.fields?.status) !== 'done'
        ? [{ key: inwardIssue.key }]
        : [];
    });
  }

  /** Only an admin may ask for someone's permissions. Who can be assigned a ticket is who may work on it. */
  canWrite({ id }: Person, key: string): Promise<boolean> {
    return this.isAssignable(`${key} ${id}`);
  }

  private readonly isAssignable = remembering(async (both) => {
    const [issueKey, accountId] = both.split(' ');
    const users = await new UserSearch(this.client).findAssignableUsers({ issueKey, accountId });
    return users.some((user) => user.accountId === accountId);
  });

  async comment(issueIdOrKey: string, message: Message, replaces?: string): Promise<void> {
    const [comments, body] = [new IssueComments(this.client), documentOf(message)];
    if (replaces === undefined) await comments.addComment({ issueIdOrKey, comment: body });
    else await comments.updateComment({ issueIdOrKey, id: replaces, body });
  }

  async show(key: string): Promise<void> {
    if (categoryOf((await this.issue(key, ['status'])).fields.status) === 'new')
      await this.move(key, 'indeterminate', /progress|develop|doing|start/i);
  }

  close(key: string): Promise<void> {
    return this.move(key, 'done', DONE);
  }

  /** A workflow that has no such step from here leaves the ticket where it is. */
  private async move(issueIdOrKey: string, category: string, name: RegExp): Promise<void> {
    const { transitions = [] } = await this.issues.getTransitions({ issueIdOrKey });
    const step = transitions.find(({ to }) => categoryOf(to) === category && name.test(to?.name ?? ''));
    if (step) await this.issues.doTransition({ issueIdOrKey, transition: { id: step.id } });
  }

  private issue(issueIdOrKey: string, fields: string[]): Promise<Jira.Issue> {
    return this.issues.getIssue({ issueIdOrKey, fields });
  }

  private ticketOf({ key, fields }: Jira.Issue): Ticket {
    return {
      key,
      url: `${this.service.api}/browse/${key}`,
      title: fields.summary,
      body: textOf(fields.description),
      author: personOf(fields.creator),
      isOpen: categoryOf(fields.status) !== 'done',
      priority: priorityNamed(fields.priority?.name?.toLowerCase() ?? ''),
      version: fields.updated,
    };
  }
}

async function allPages<T>(ask: (startAt: number) => Promise<{ values?: T[]; total?: number }>): Promise<T[]> {
  const items: T[] = [];
  for (;;) {
    const { values = [], total = 0 } = await ask(items.length);
    items.push(...values);
    if (values.length === 0 || items.length >= total) return items;
  }
}
