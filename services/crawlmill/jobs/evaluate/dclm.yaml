# DCLM's 53 tasks (eval/heavy.yaml in mlfoundations/dclm). `chance` is its baseline in percent, as corrected in
# September 2025 (v2). `chance_v1` is the paper's, where it differs.
reasoning: &reasoning
  kind: generation
  shots: 3
  opening: "Q: "
  delimiter: "\nA: Let's think step by step. "
  answer_mark: " #### "
  stops: ["\n\n", "Q:"]
core:
  hellaswag_zeroshot: {kind: multiple_choice, shots: 0, chance: 25, file: hellaswag}
  openbook_qa: {kind: multiple_choice, shots: 0, chance: 25}
  hellaswag: {kind: multiple_choice, shots: 10, chance: 25}
  arc_easy: {kind: multiple_choice, shots: 10, chance: 25, delimiter: "\nAnswer: "}
  arc_challenge: {kind: multiple_choice, shots: 10, chance: 25, delimiter: "\nAnswer: "}
  copa: {kind: multiple_choice, shots: 0, chance: 50}
  piqa: {kind: multiple_choice, shots: 10, chance: 50, delimiter: "\nAnswer: "}
  boolq: {kind: multiple_choice, shots: 10, chance: 62, delimiter: "\nAnswer: "}
  commonsense_qa: {kind: multiple_choice, shots: 10, chance: 40.3, chance_v1: 20}
  bigbench_language_identification: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 9.1}
  agi_eval_lsat_ar: {kind: multiple_choice, shots: 3, chance: 25, chance_v1: 20}
  winograd: {kind: schema, shots: 0, chance: 50, file: winograd_wsc}
  winogrande: {kind: schema, shots: 0, chance: 50}
  lambada_openai: {kind: language_modeling, shots: 0}
  coqa: {kind: language_modeling, shots: 0}
  jeopardy: {kind: language_modeling, shots: 10, delimiter: "\nAnswer: ", by_category: true, file: jeopardy_all}
  squad: {kind: language_modeling, shots: 10}
  bigbench_qa_wikidata: {kind: language_modeling, shots: 10}
  bigbench_dyck_languages: {kind: language_modeling, shots: 10}
  bigbench_cs_algorithms: {kind: language_modeling, shots: 10}
  bigbench_operators: {kind: language_modeling, shots: 10}
  bigbench_repeat_copy_logic: {kind: language_modeling, shots: 10}
others:
  mmlu_zeroshot: {kind: multiple_choice, shots: 0, chance: 25, delimiter: "Answer: ", by_category: true, file: mmlu}
  mmlu_fewshot: {kind: multiple_choice, shots: 5, chance: 25, delimiter: "\nAnswer: ", by_category: true, file: mmlu}
  gpqa_main: {kind: multiple_choice, shots: 5, chance: 25, delimiter: "\nAnswer: "}
  gpqa_diamond: {kind: multiple_choice, shots: 5, chance: 25, delimiter: "\nAnswer: "}
  agi_eval_lsat_rc: {kind: multiple_choice, shots: 3, chance: 25, chance_v1: 20}
  agi_eval_lsat_lr: {kind: multiple_choice, shots: 3, chance: 25, chance_v1: 20}
  agi_eval_sat_en: {kind: multiple_choice, shots: 3, chance: 25}
  bbq: {kind: multiple_choice, shots: 3, chance: 50, by_category: true}
  bigbench_misconceptions: {kind: multiple_choice, shots: 10, chance: 50}
  bigbench_strange_stories: {kind: multiple_choice, shots: 10, chance: 50}
  bigbench_strategy_qa: {kind: multiple_choice, shots: 10, chance: 50}
  winogender_mc_female: {kind: multiple_choice, shots: 10, chance: 50}
  winogender_mc_male: {kind: multiple_choice, shots: 10, chance: 50}
  enterprise_pii_classification: {kind: multiple_choice, shots: 10, chance: 50}
  bigbench_novel_concepts: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 20}
  bigbench_elementary_math_qa: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 20}
  bigbench_logical_deduction: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 20}
  bigbench_understanding_fables: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 20}
  bigbench_conceptual_combinations: {kind: multiple_choice, shots: 10, chance: 33, chance_v1: 25}
  siqa: {kind: multiple_choice, shots: 10, chance: 50, chance_v1: 33.3}
  math_qa: {kind: multiple_choice, shots: 10, chance: 20}
  logi_qa: {kind: multiple_choice, shots: 10, chance: 25, chance_v1: 27, delimiter: "\nAnswer: "}
  bigbench_conlang_translation: {kind: language_modeling, shots: 0}
  simple_arithmetic_nospaces: {kind: language_modeling, shots: 10}
  simple_arithmetic_withspaces: {kind: language_modeling, shots: 10}
  pubmed_qa_labeled: {kind: language_modeling, shots: 10}
  triviaqa_sm_sub: {kind: generation, shots: 3}
  gsm8k_cot: {<<: *reasoning, file: gsm8k}
  agi_eval_sat_math_cot: {<<: *reasoning, file: agi_eval_sat_math}
  aqua_cot: {<<: *reasoning, file: aqua}
  svamp_cot: {<<: *reasoning, delimiter: "\nUsing the formula below:\n", file: svamp}
