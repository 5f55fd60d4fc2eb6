# The corpora of `hcl-amr data`. `outputs` maps each path under $AMR_CORPORA to its files in the repository.
little-prince:
  description: The Little Prince 3.0
  credit: Labelled by annotators at LDC, SDL, the University of Colorado and USC/ISI
  licence: none stated; published for free download by the AMR project
  is_restricted: false
  repository: flipz357/AMR-World
  commit: e088f76b928661a6028632dc7b0a4a0c419ba08a
  converter: little-prince
  outputs:
    little-prince/train.txt:
    - data/reference_amrs/amr-bank-struct-v3.0.txt
    little-prince/dev.txt:
    - data/reference_amrs/amr-bank-struct-v3.0.txt
    little-prince/test.txt:
    - data/reference_amrs/amr-bank-struct-v3.0.txt
  sha256:
    data/reference_amrs/amr-bank-struct-v3.0.txt: e01d58ff8b5bf086056d14bcac47bca83de8f2cd3b8f47532864e6a64138fdc9
bio:
  description: 'Bio AMR 0.8: biomedical articles'
  credit: Labelled by annotators at LDC, SDL, the University of Colorado and USC/ISI
  licence: none stated; published for free download by the AMR project
  is_restricted: false
  repository: flipz357/AMR-World
  commit: e088f76b928661a6028632dc7b0a4a0c419ba08a
  converter: penman
  outputs:
    bio/train-part.txt:
    - data/reference_amrs/amr-release-training-bio.txt
    bio/dev.txt:
    - data/reference_amrs/amr-release-dev-bio.txt
    bio/dev-aligned.txt:
    - data/reference_amrs/alignment-release-dev-bio.txt
    bio/test.txt:
    - data/reference_amrs/amr-release-test-bio.txt
  sha256:
    data/reference_amrs/amr-release-training-bio.txt: a77d61dc9337ed2aa1182876d3b9c76e8923499441380845449ca95c8bd0b30d
    data/reference_amrs/amr-release-dev-bio.txt: 979139d60ce736ab03f4a18f1ffbff30bc8779dd98f5eb429eead22d309c8d72
    data/reference_amrs/alignment-release-dev-bio.txt: 85e5430b4e662d520dab0e47b6b4502dce7acabe2c0384e122d1cd25e05411f4
    data/reference_amrs/amr-release-test-bio.txt: 8d1d70602a878e91956078c05cfbdcba98345518a7cc60f4e2b5ace86124c425
qald:
  description: 'QALD-9-AMR: questions'
  credit: Lee et al. 2022
  licence: Apache-2.0
  is_restricted: false
  repository: IBM/AMR-annotations
  commit: 5f1f224f208ce0f2ed2c5487699cde5c5e2139ea
  converter: penman
  outputs:
    qald/train.txt:
    - qald-9-amr/qald-9-amr-train.txt
    qald/test.txt:
    - qald-9-amr/qald-9-amr-test.txt
  sha256:
    qald-9-amr/qald-9-amr-train.txt: dcb39529b456e0b61d375ed2dd3e8ad3a17cee6306fc656bafb825251d9082a8
    qald-9-amr/qald-9-amr-test.txt: 2bbb9ad6fbda5afd538240465a6bede56f4edf36b1e8e218957de604102d76c8
dialogue:
  description: Short dialogue turns
  credit: Emory NLP
  licence: Apache-2.0
  is_restricted: false
  repository: emorynlp/wiser
  commit: bea0996b2379a7208891dd67762258a516a7cea0
  converter: penman
  outputs:
    dialogue/all.txt:
    - wiser-dialogue/amr_dialogue_corpus.penman
  sha256:
    wiser-dialogue/amr_dialogue_corpus.penman: 82ad7c6c98bee0ffc584e8adfd500b20a6585923c0a231acf1c003374d4fcfa9
scout:
  description: Commands to a robot
  credit: US Army Research Laboratory
  licence: CC0
  is_restricted: false
  repository: USArmyResearchLab/ARL-SCOUT
  commit: fce9bb423379cc399d2631029f1ad843d85477e0
  converter: distinct
  outputs:
    examples/scout.amr.gz:
    - data/AMR/Standard-AMR/Standard-AMR-all.txt
  sha256:
    data/AMR/Standard-AMR/Standard-AMR-all.txt: 921c76c249f92eae6953d4309ed57f24c801620ae66942a6dc27d6ce1717254c
massive:
  description: Lower-case questions to an assistant
  credit: Amazon
  licence: CC BY-NC 4.0
  is_restricted: true
  repository: amazon-science/MASSIVE-AMR
  commit: c78c48e86d1bb6e05c8162cd6c14b04132f74f38
  converter: massive
  outputs:
    massive/train.amr.gz:
    - data/massive_amr.jsonl
    massive/dev.amr.gz:
    - data/massive_amr.jsonl
    massive/test.amr.gz:
    - data/massive_amr.jsonl
  sha256:
    data/massive_amr.jsonl: e1fa9da446a19fa7790e49e294c7527757ef503b69a80940bcdb904fb59dab76
amr-dictionary:
  description: The AMR dictionary's examples
  credit: USC/ISI
  licence: none stated
  is_restricted: true
  repository: rali-udem/gophi
  commit: f73cd5c1d8bf78ae2ad218d9395d374b0c8def46
  converter: dictionary
  outputs:
    examples/amr-dictionary.amr.gz:
    - amr-examples/amr-dict-examples.txt
  sha256:
    amr-examples/amr-dict-examples.txt: f64e03ef3f5274a2885099928de89b77495af6da8463ec4ade3c5919483c867a
amr-guidelines:
  description: The AMR guidelines' examples
  credit: The authors of the guidelines
  licence: none stated
  is_restricted: true
  repository: amrisi/amr-guidelines
  commit: 3e1daf8483385fa9386b1c38092209ebd2349c7b
  converter: guidelines
  outputs:
    examples/amr-guidelines.amr.gz:
    - amr.md
  sha256:
    amr.md: c529a640bc6c6c16087786fe6a47a6099587a93b26dba20331a86b37493d84fa
bamboo-sts:
  description: 'Silver: headlines, captions and forums'
  credit: Opitz et al. 2021
  licence: none stated; its MRPC text is under MSR-SSLA
  is_restricted: true
  repository: flipz357/bamboo-amr-benchmark
  commit: df6943cb2aececd4784611fd9bf34b277646bafe
  converter: sts
  outputs:
    silver/bamboo-sts.amr.gz: &sts-files
    - sts/main/src.train.amr
    - sts/main/tgt.train.amr
    - sts/main/src.dev.amr
    - sts/main/tgt.dev.amr
    - sts/main/src.test.amr
    - sts/main/tgt.test.amr
  sha256: &sts-sha256
    sts/main/src.train.amr: f88e5e2710982360c113ed4952c3905efd53774d16cffc6c4f31828a636defae
    sts/main/tgt.train.amr: 6bc998f0fddd205b164fd91d217ae7e853dcdcbdcc355dbbddfe4fe92c46ec3e
    sts/main/src.dev.amr: 7d60385cfe82fc8836add874be78aeb12c7c036e73f686e362337a261fc66ae9
    sts/main/tgt.dev.amr: 38c3d7020335707861c15af48d1befe48b361214ab9cd7d84de53b377f3e9746
    sts/main/src.test.amr: b339bf34943ee6a400785f13f536b4911de301319816e2e4107a61f5035cbdb2
    sts/main/tgt.test.amr: e11f5f58348734e0bad1a7c1df50fa4833f77b5871c03ad6ad21addacf4dede7
    sts/orig.train.txt: 0f71910b59aa1ad973c5897f0791f3b0965a92b8f82b1a95f3eea9f4162fda82
    sts/orig.dev.txt: 5d7e944d8b02734b07bfdb5df67db3420c64bed153fcaa1ba47ad03480cf4234
    sts/orig.test.txt: affe45928a66ee5a708531233c95b7dacbbdc57f974f002a3d32ea0180cf816a
bamboo-sts-open:
  description: 'Silver: bamboo-sts without its non-commercial text'
  credit: Opitz et al. 2021, on text from the STS benchmark (Cer et al. 2017)
  licence: none stated; its forums and captions are under CC BY-SA, and its headlines are from the Europe Media Monitor
  is_restricted: true
  repository: flipz357/bamboo-amr-benchmark
  commit: df6943cb2aececd4784611fd9bf34b277646bafe
  converter: sts
  outputs:
    silver/sts-headlines.amr.gz: *sts-files
    silver/sts-forums.amr.gz: *sts-files
    silver/sts-captions.amr.gz: *sts-files
  sha256: *sts-sha256
bamboo-para:
  description: 'Silver: news'
  credit: Opitz et al. 2021
  licence: none stated; its text is under MSR-SSLA
  is_restricted: true
  repository: flipz357/bamboo-amr-benchmark
  commit: df6943cb2aececd4784611fd9bf34b277646bafe
  converter: headed
  outputs:
    silver/bamboo-para.amr.gz:
    - para/main/src.train.amr
    - para/main/tgt.train.amr
    - para/main/src.dev.amr
    - para/main/tgt.dev.amr
    - para/main/src.test.amr
    - para/main/tgt.test.amr
  sha256:
    para/main/src.train.amr: 3ad6665ded5273c62418b1b2a6b4398a29df2b9d6a052697e3fda15274c942c8
    para/main/tgt.train.amr: b77f410f2bba4de88779be9916e9ad739cd3adfd835367919b1fc48cb8aab8e6
    para/main/src.dev.amr: f3517d66d4c787bf3ee7ffd81df5d6e2099fb4ecbcd9dd84d06093f355a83baf
    para/main/tgt.dev.amr: c8dd6063ed47fa5816eceff2c9d68910b9c2b5e869bb9880404810ad069a532e
    para/main/src.test.amr: 63e52edbb78100c4427ed35b6fb26d2670f1bf39ba01b8436e78ede9c6aa2999
    para/main/tgt.test.amr: 1df6da2ff01c66faf0e7aeaf3fc9f8e40e45cd1501a6dfb32c862f442d51530d
bamboo-sick:
  description: 'Silver: captions'
  credit: Opitz et al. 2021
  licence: none stated; its text is under CC BY-NC-SA 3.0
  is_restricted: true
  repository: flipz357/bamboo-amr-benchmark
  commit: df6943cb2aececd4784611fd9bf34b277646bafe
  converter: headed
  outputs:
    silver/bamboo-sick.amr.gz:
    - sick/main/src.train.amr
    - sick/main/tgt.train.amr
    - sick/main/src.dev.amr
    - sick/main/tgt.dev.amr
    - sick/main/src.test.amr
    - sick/main/tgt.test.amr
  sha256:
    sick/main/src.train.amr: 4850e51655c70b8aae095955232a2995971a5ee57cd183493e9bd8c675f61da9
    sick/main/tgt.train.amr: 2057aab89480e6b5c7b4c6c84e647df613407fa8f7d860e76787fa22bba53eb7
    sick/main/src.dev.amr: a51ea7a7f94a6b3dc0c4fa0023907032a9d2525bb8e7fb5e2b08461598c761a6
    sick/main/tgt.dev.amr: 489c6e660f8fbb9c6978ff82124413e273b46ba9e343e17ba8c54b24896a58a9
    sick/main/src.test.amr: 63ef29ed2c84e33a6b7340f548c3acaefad62314e51929375631ebeb89354677
    sick/main/tgt.test.amr: f63efdb7f04ef27cd4e6bfa966f071e57d7bfb6c48b36abd248f3108b8228265
arguments:
  description: 'Silver: web arguments'
  credit: Heidelberg NLP
  licence: MIT; the text's terms are unconfirmed
  is_restricted: true
  repository: Heidelberg-NLP/amr-argument-sim
  commit: ff57654e2ef7406f6bf3c8fa91bd9fc99f7dd9f3
  converter: headed
  outputs:
    silver/argument-sentences.amr.gz:
    - data/amr.src
    - data/amr.tgt
    silver/argument-conclusions.amr.gz:
    - data/amr.concl.src
    - data/amr.concl.tgt
  sha256:
    data/amr.src: a59774877c16374a97fffbf7fd81714ca565936ade567b79d9bbc36cd892f8cd
    data/amr.tgt: 47602c693f91191b54a86363cdf0db1d027ff498c8fd2864fb985bd3d16a1d94
    data/amr.concl.src: 98e92f95c8b496b4268e4ce7b13658cf71ae5867d673df219de600232f49aa46
    data/amr.concl.tgt: a99790e4efc93391cc039e8acb2199f7ae47060e2af7abe42dd5225d961f42fe
ewt:
  description: 'Silver: AMRBART''s output on web text'
  credit: The relative-amr-eval project
  licence: none stated
  is_restricted: true
  repository: xiulinyang/relative-amr-eval
  commit: 697ececcbe55f2c01cdbe195956c68e8f60307bb
  converter: ewt
  outputs:
    silver/ewt-amrbart.amr.gz:
    - parse_results/amrbart_ewt/post_sc.txt
    - parse_results/amrbart_ewt/post_oblc.txt
    - parse_results/amrbart_ewt/post_oblrc.txt
    - parse_results/amrbart_ewt/post_oc.txt
    - parse_results/amrbart_ewt/post_orc.txt
    - parse_results/amrbart_ewt/post_pc.txt
  sha256:
    parse_results/amrbart_ewt/post_sc.txt: 0ff879e760be6a923f6dbdfd59f291b7c009e94016892bc2455ea42aec04b389
    parse_results/amrbart_ewt/post_oblc.txt: eb1e6b3fa5c47f49f6c720af867a9f3406ce6fa7cb8de8ccf24fd11558090da8
    parse_results/amrbart_ewt/post_oblrc.txt: e75dcbc01df8c65b16d076dddf480ce7f6c931961a61e42030d4b9f5ea4e99d9
    parse_results/amrbart_ewt/post_oc.txt: eae65cc5df18d6153f1c4d61d8a39ecea46d5667ac6ce337e765549ee630536a
    parse_results/amrbart_ewt/post_orc.txt: 9bc741e9fd574672c3bf1819ab81d5ac41c887755228ac8122d31ceb489002a9
    parse_results/amrbart_ewt/post_pc.txt: f93c7d5548d041193dca2833c5631085fa059c768f3a586f00f078ca6ec9e700
