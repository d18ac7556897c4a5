// Written by scripts/fit_polynomials.py. Coefficients go from the constant term up.
#pragma once

#include <array>
#include <tuple>

namespace mylib::map {

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers): some are near such a number by chance.
// e^r = 1 + r + r^2 P(r).
inline constexpr std::tuple kExpFit{
  std::array{0x1.p-1F, 0x1.555556p-3F, 0x1.5554acp-5F,
             0x1.1110bp-7F, 0x1.6d7578p-10F, 0x1.a1717cp-13F},
  std::array{0x1.p-1, 0x1.5555555555559p-3, 0x1.5555555555559p-5,
             0x1.111111110f63p-7, 0x1.6c16c16c14d5fp-10, 0x1.a01a01b012b44p-13,
             0x1.a01a01adca477p-16, 0x1.71ddf7e8b2378p-19, 0x1.27e4cc064ec9bp-22,
             0x1.af5f6fb2debbcp-26, 0x1.1f8b61d28de8cp-29},
};
// 2 atanh(s) = 2s + s^3 P(s^2).
inline constexpr std::tuple kLogFit{
  std::array{0x1.55557cp-1F, 0x1.995df4p-2F, 0x1.31f5eep-2F},
  std::array{0x1.5555555555595p-1, 0x1.999999997f17ap-2, 0x1.249249429136fp-2,
             0x1.c71c518cb1433p-3, 0x1.746657f2526d8p-3, 0x1.399f3a093535fp-3,
             0x1.2f1e9a5bac327p-3},
};
// The same, up to log(2).
inline constexpr std::tuple kWideLogFit{
  std::array{0x1.5555p-1F, 0x1.99d2ep-2F, 0x1.1eb0dcp-2F,
             0x1.1f0f0ap-2F},
  std::array{0x1.5555555555534p-1, 0x1.99999999a09a3p-2, 0x1.249249207d67cp-2,
             0x1.c71c7422a9131p-3, 0x1.745cb33eaa942p-3, 0x1.3b1dea026415ep-3,
             0x1.106714fa64c9dp-3, 0x1.efe276bd1dfacp-4, 0x1.55870fa2a3f6fp-4,
             0x1.5c9e0b54a9b0dp-3},
};
// The same as 2s + 2/3 s^3 + s^5 P(s^2), for a power that magnifies its error 700 times.
inline constexpr std::tuple kFineLogFit{
  std::array{0x1.999a04p-2F, 0x1.24514cp-2F, 0x1.dfd53p-3F},
  std::array{0x1.9999999999b4cp-2, 0x1.2492492454f42p-2, 0x1.c71c7231148e3p-3,
             0x1.745ce8b65cb06p-3, 0x1.3b1f1f6276c11p-3, 0x1.0f7b70a661031p-3,
             0x1.0e6abbeda2f7bp-3},
};
// sin(r) = r + r^3 P(r^2).
inline constexpr std::tuple kSineFit{
  std::array{-0x1.555544p-3F, 0x1.110688p-7F, -0x1.990674p-13F},
  std::array{-0x1.5555555555545p-3, 0x1.111111110f2fcp-7, -0x1.a01a019b60ea1p-13,
             0x1.71de34dd4f8f5p-19, -0x1.ae5dec5ecf8c6p-26, 0x1.5d6f6ab419648p-33},
};
// cos(r) = 1 + r^2 P(r^2).
inline constexpr std::tuple kCosineFit{
  std::array{-0x1.p-1F, 0x1.55553ap-5F, -0x1.6c074cp-10F,
             0x1.98ece2p-16F},
  std::array{-0x1.p-1, 0x1.5555555555535p-5, -0x1.6c16c16c1354bp-10,
             0x1.a01a019aa640ep-16, -0x1.27e4f6d16285ap-22, 0x1.1ee9324dab9bep-29,
             -0x1.8f57d0845cd6p-37},
};
// atan(t) = t + t^3 P(t^2).
inline constexpr std::tuple kArctangentFit{
  std::array{-0x1.55553cp-2F, 0x1.9991aep-3F, -0x1.241e96p-3F,
             0x1.c07a8p-4F, -0x1.57db3cp-4F, 0x1.d99f9ap-5F,
             -0x1.fc8baap-6F, 0x1.634176p-7F, -0x1.d1f9f4p-10F},
  std::array{-0x1.5555555555522p-2, 0x1.9999999995131p-3, -0x1.2492492370dffp-3,
             0x1.c71c717cc13aep-4, -0x1.745d117bcec31p-4, 0x1.3b136468e4ea5p-4,
             -0x1.110e3ffc8a299p-4, 0x1.e1bae147cf078p-5, -0x1.ae5b1ec3322d9p-5,
             0x1.82cfd304abca1p-5, -0x1.5987bc53b6c8bp-5, 0x1.2bf5dc98a6b49p-5,
             -0x1.e949cf947175cp-6, 0x1.676752f2684f2p-6, -0x1.c602a8508e061p-7,
             0x1.d58cdcf153896p-8, -0x1.78025b601fa27p-9, 0x1.b0e04bb11763dp-11,
             -0x1.3c8b2ccc69046p-13, 0x1.b7ae87b85282ap-17},
};
// erf(x) = x + x P(x^2).
inline constexpr std::tuple kNearErfFit{
  std::array{0x1.06eba8p-3F, -0x1.81273ep-2F, 0x1.ce2d18p-4F,
             -0x1.b7fb38p-6F, 0x1.541636p-8F, -0x1.a46b4p-11F,
             0x1.4a9dacp-14F},
  std::array{0x1.06eba8214db68p-3, -0x1.812746b0379c1p-2, 0x1.ce2f21a040fbfp-4,
             -0x1.b82ce31204d17p-6, 0x1.565bccfa6f4bep-8, -0x1.c02db06ca928fp-11,
             0x1.f9a2bee1b1f05p-14, -0x1.f4ca8c11f4161p-17, 0x1.b982295083cfcp-20,
             -0x1.5c14fc0842667p-23, 0x1.d777c51831224p-27, -0x1.acbabf57ef501p-31},
};
// erfc(x) = e^(P(x - 1) - x^2).
inline constexpr std::tuple kFarErfFit{
  std::array{-0x1.b2ff7ep-1F, -0x1.4726aap-1F, 0x1.414b74p-3F,
             -0x1.53fe36p-5F, 0x1.443f66p-7F, -0x1.dfa0c6p-10F,
             0x1.873a3p-13F},
  std::array{-0x1.b2ff7e4f54543p-1, -0x1.4726c001b085cp-1, 0x1.4150fb975363p-3,
             -0x1.5477f09981663p-5, 0x1.48c9d377039f3p-7, -0x1.033f593aa15fdp-9,
             0x1.f1b014da01c9cp-13, 0x1.b9325dbaa3bdcp-16, -0x1.c85b321072ee8p-16,
             0x1.449b88a36db23p-17, -0x1.1e7fcabb58fbdp-19, 0x1.bbed327a55675p-23,
             0x1.e9b6c34e82f0cp-25, -0x1.1b966ccd12b8ap-25, 0x1.214c27d30c1dcp-27,
             -0x1.65de7b91c8ff3p-30, 0x1.0286093cc3accp-33, -0x1.50a761fcabfdcp-38},
};
// Phi(-a) = e^(-a^2 / 2) (1 + P((a - 3) / (a + 3))) / (2 + 2.5 a).
inline constexpr std::tuple kNormalTailFit{
  std::array{0x1.3c2ce6p-3F, -0x1.1adc5ap-3F, -0x1.a4a156p-4F,
             0x1.168ffcp-3F, -0x1.ea9f8ep-5F, 0x1.7ad6bap-10F,
             0x1.06a728p-7F, -0x1.6da692p-11F, -0x1.609e2p-10F,
             -0x1.3289d6p-16F, 0x1.c61708p-13F, 0x1.cfee6ap-15F},
  std::array{0x1.3c2ce5a6d1628p-3, -0x1.1adc5885e483dp-3, -0x1.a4a156a20a7c4p-4,
             0x1.168fcb5c0402ep-3, -0x1.ea9fc9a63d8dcp-5, 0x1.7bda3bb516e26p-10,
             0x1.06c0d0114348p-7, -0x1.764ed5451ab8fp-11, -0x1.65ce42ee699ebp-10,
             0x1.36d71eebd806dp-17, 0x1.17403b497dbbap-12, 0x1.ae1ada70a29bdp-15,
             -0x1.78a0334820e4ap-15, -0x1.9ba76e62d2b18p-16, 0x1.53a211202131dp-19,
             0x1.cffb04f51414fp-18, 0x1.19a02af6ae00bp-19, -0x1.f7bbc1c85635p-21,
             -0x1.0c57e0e8e739fp-20, -0x1.7d69959470ef4p-23, 0x1.c415f09693532p-23,
             0x1.0d0a470a93c8p-23, -0x1.455bf8a04686p-27, -0x1.a7eefeb73a45cp-26,
             -0x1.ec7ddd701c15ap-29, 0x1.06c69d63785bfp-30},
};
// NOLINTEND(modernize-use-std-numbers)
// clang-format on

}  // namespace mylib::map
