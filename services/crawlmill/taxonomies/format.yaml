# WebOrganizer's 24 formats (Wettig et al. 2025). The notes and the examples are Crawlmill's own.
name: format
question: What kind of page is this?
guidance: Judge its form and purpose alone, not its subject.
classes:
  Academic Writing: a research paper, abstract or thesis
  Content Listing: an index, archive or search result that points to other pages
  Creative Writing: a story, poem, song or script
  Customer Support: an organisation's help for users of its product or service
  Comment Section: a discussion thread, or comments under a post
  FAQ: common questions, all answered by the site itself
  Truncated: content that is cut off, paywalled, or mostly video or pictures
  Knowledge Article: a neutral reference entry, as in an encyclopedia
  Legal Notices: terms, privacy policies, licences, disclaimers
  Listicle: an article built as a list of picks or tips
  News Article: a journalist's report of current events
  Nonfiction Writing: an essay, editorial, sermon, biography or obituary
  About (Org.): an organisation describing itself
  News (Org.): an organisation's own announcement or press release
  About (Pers.): a person's profile or introduction
  Personal Blog: one person's experiences and opinions, told informally
  Product Page: a description that sells a product or service
  Q&A Forum: a user's question with other users' answers
  Spam / Ads: keyword stuffing, link bait, or little but advertising
  Structured Data: tables, data sheets, records or code, with little prose
  Documentation: a technical reference, specification or README
  Audio Transcript: speech written down, such as an interview or a talk
  Tutorial: steps to follow, including recipes and lessons
  User Review: a customer's verdict on something bought or visited
examples:
  - url: https://daily.example/opinion/buses
    text: The council calls its bus cuts a saving. I call them a tax on everyone too young or too old to drive, and
      voters should remember that in May.
    label: Nonfiction Writing
    reason: It appears in a newspaper, but argues a view instead of reporting.
  - url: https://annas-table.example/2021/flatbread
    text: "Flatbread for four. 1. Mix 300 g of flour with 200 g of yoghurt. 2. Rest it for an hour. 3. Roll thin,
      and fry two minutes a side."
    label: Tutorial
    reason: It is on a blog, but consists of steps to follow.
  - url: https://markets.example/news/copper
    text: Copper rose for a fifth day as traders weighed... Subscribe to read on. Already a member? Sign in.
    label: Truncated
    reason: The report itself is behind a paywall.
  - url: https://pumpworks.example/news/new-plant
    text: We are pleased to announce that our second plant opens in June, adding forty jobs. For interviews, contact
      our press office.
    label: News (Org.)
    reason: The company announces its own news.
  - url: https://forum.example/t/chain-skips
    text: "Why does my new chain skip under load? Best answer, 14 votes: your cassette wore along with the old
      chain. Replace it too."
    label: Q&A Forum
    reason: One user asks and others answer, which is narrower than a discussion.
