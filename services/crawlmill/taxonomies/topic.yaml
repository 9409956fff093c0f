# WebOrganizer's 24 topics (Wettig et al. 2025). The notes and the examples are Crawlmill's own.
name: topic
question: What is this page mainly about?
guidance: Judge the subject alone, not the kind of page or how well it is written.
classes:
  Adult: pornography, sexual services and other explicit material
  Art & Design: painting, photography, sculpture, graphic design, architecture
  Software Dev.: writing programs; algorithms, web development, databases
  Crime & Law: offences, police, courts, legal advice and legal texts
  Education & Jobs: schools, universities, teaching, careers, vacancies
  Hardware: computers, phones, televisions, circuits and other electronics
  Entertainment: film, television, music, theatre, comics, celebrities
  Social Life: family, parenting, dating, friendship, weddings, community life
  Fashion & Beauty: clothes, shoes, jewellery, cosmetics, hair
  Finance & Business: money, investing, tax, insurance, marketing, running a company
  Food & Dining: cooking, groceries, drinks, restaurants
  Games: video, board and card games, and gambling
  Health: medicine, mental health, nutrition science, veterinary care
  History: past events and people, archaeology, geography
  Home & Hobbies: housing, furniture, repairs, gardening, crafts, pets, toys
  Industrial: manufacturing, farming, mining, construction, utilities
  Literature: books, poetry, criticism, philosophy, linguistics
  Politics: government, elections, policy, social issues, world affairs
  Religion: faiths, scripture, worship, spirituality
  Science & Tech.: natural and social sciences, mathematics, engineering
  Software: using programs, apps and online services, as against writing them
  Sports & Fitness: teams, matches, athletes, exercise, outdoor pursuits
  Transportation: cars, bicycles, trains, ships, aircraft, traffic, freight
  Travel: destinations, hotels, tours, advice for visitors
examples:
  - url: https://office-tips.example/freeze-rows
    text: To keep the header row in sight while you scroll, open the View menu and choose Freeze. This works in the
      desktop and the browser version of the spreadsheet.
    label: Software
    reason: It is about using a program, and no code is written.
  - url: https://kitchen.example/blog/fibre-study
    text: A trial of 900 adults found that ten more grams of fibre a day lowered blood pressure within three months.
      The authors credit changes in gut bacteria.
    label: Health
    reason: The site is about cooking, but this page reports nutrition science.
  - url: https://odds.example/blackjack/splitting
    text: Always split aces and eights. Against a dealer's six, doubling on ten earns more over a long evening than
      any side bet.
    label: Games
    reason: Money is at stake, but the subject is gambling.
  - url: https://valley-news.example/wheat-drills
    text: Growers who switched to direct drills cut diesel use by a third, the cooperative says, though yields on
      heavy clay fell in the first season.
    label: Industrial
    reason: It concerns farming as an industry, not food or gardening.
  - url: https://notes.example/hume-on-causes
    text: Hume argues that we never observe a cause, only one event following another. Habit, not reason, makes us
      expect the sun to rise.
    label: Literature
    reason: Philosophy belongs with literature, even when it touches science.
